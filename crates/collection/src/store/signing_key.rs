//! The secret that signs a table.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use tatami_runtime::{Error, Result};

/// The variable that holds the signing key.
pub const KEY_VARIABLE: &str = "TATAMI_INDEX_KEY";
pub(crate) const SIGNATURE_BYTES: usize = blake3::OUT_LEN;

/// The secret that signs a table.
#[derive(Clone)]
pub struct SigningKey([u8; 32]);

impl SigningKey {
    /// The key that everyone knows. It proves nothing.
    pub const PUBLIC: Self = Self(*b"tatami: this key is not a secret");

    /// The key in [`KEY_VARIABLE`], if that is set.
    pub fn from_environment() -> Result<Option<Self>> {
        let text = std::env::var_os(KEY_VARIABLE).filter(|text| !text.is_empty());
        text.map(|text| text.to_string_lossy().parse()).transpose()
    }

    /// The signature of `bytes`.
    pub fn sign(&self, bytes: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&self.0, bytes)
    }

    /// Whether `signature`, in hexadecimal, is that of `bytes`.
    pub fn has_signed(&self, bytes: &[u8], signature: &str) -> bool {
        blake3::Hash::from_hex(signature).is_ok_and(|signature| signature == self.sign(bytes))
    }

    /// [`Self::PUBLIC`], as [`KEY_VARIABLE`] would hold it.
    pub(crate) fn public_in_base64() -> String {
        BASE64_STANDARD.encode(Self::PUBLIC.0)
    }

    /// How to make a key.
    pub fn hint() -> String {
        format!(
            "`export {KEY_VARIABLE}=$(head -c 32 /dev/urandom | base64)` makes a key: keep it, as every later write needs it"
        )
    }
}

impl FromStr for SigningKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| {
            Error::input(format_args!("{KEY_VARIABLE} is not 32 bytes in base64")).with_hint(Self::hint())
        })
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningKey(..)")
    }
}
