//! Signed manifests: a keyed BLAKE3 hash, on every collection that lies at `db/DB/TABLE`.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use tatami_runtime::{Action, Error, Resources, Result, action, message, option};
use tatami_storage::Location;

use crate::{Collection, Snapshot};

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

impl Collection {
    /// `DB/TABLE`, if there is a key and the folder is such a table, by its name or by where its links lead.
    pub(crate) fn name_to_sign(&self) -> Option<String> {
        self.signing_key.as_ref()?;
        let table = |path: &str| match path.rsplit('/').take(3).collect::<Vec<_>>()[..] {
            [table, database, "db"] if table != ".." && database != ".." => Some(format!("{database}/{table}")),
            _ => None,
        };
        match self.root.as_path() {
            Some(path) => {
                table(&path.to_string_lossy()).or_else(|| table(&path.canonicalize().ok()?.to_string_lossy()))
            }
            None => {
                // A web address may end in a query.
                let name = self.root.as_str();
                let name = if self.root.can_list() { name } else { name.split('?').next().unwrap_or(name) };
                table(name)
            }
        }
    }

    /// Fails if the collection is `signed` and there is no key.
    pub(crate) fn key_to_write(&self, signed: bool) -> Result<Option<&SigningKey>> {
        match &self.signing_key {
            None if signed => Err(Error::input("the table is signed, and cannot be changed without its key")
                .at(&self.root)
                .with_hint(format_args!("set {KEY_VARIABLE}"))
                .and_hint(message![
                    "if ",
                    action(Action::Sdb).with(option("unsafe").on()),
                    " made the table with no key, to ",
                    BASE64_STANDARD.encode(SigningKey::PUBLIC.0)
                ])),
            key => Ok(key.as_ref().filter(|_| signed)),
        }
    }

    pub(crate) fn sign(&self, signed: bool, bytes: &[u8]) -> Result<[u8; SIGNATURE_BYTES]> {
        Ok(self.key_to_write(signed)?.map(|key| key.sign(bytes).into()).unwrap_or_default())
    }

    pub(crate) fn check_signature(
        &self,
        signed_as: Option<&str>,
        bytes: &[u8],
        signature: &[u8; SIGNATURE_BYTES],
    ) -> Result<()> {
        let Some(key) = &self.signing_key else { return Ok(()) };
        let Some(signed_as) = signed_as else { return self.check_may_be_unsigned() };
        if key.sign(bytes) != *signature {
            return Err(Error::corrupt("the table's signature is wrong: it was changed, or signed with another key")
                .with_hint(format_args!("check {KEY_VARIABLE}")));
        }
        match self.name_to_sign() {
            Some(name) if name != signed_as => {
                Err(Error::corrupt(format_args!("the signature is that of the table {signed_as}")))
            }
            _ => Ok(()),
        }
    }

    /// The table at `location`, if one there must be signed. It comes before a file of the same name, which anyone who
    /// can write to a bucket could put beside it.
    pub(crate) fn signed_table(location: &Location, resources: &Resources) -> Result<Option<Snapshot>> {
        let table = Self::at(location, resources).ok().filter(|table| table.name_to_sign().is_some());
        let Some(table) = table else { return Ok(None) };
        let latest = table.latest()?;
        if latest.is_none() && !location.name().contains('.') && location.stat()?.is_some() {
            table.check_may_be_unsigned().map_err(|error| error.at(location))?;
        }
        Ok(latest)
    }

    /// Fails if a table in this folder must be signed.
    pub(crate) fn check_may_be_unsigned(&self) -> Result<()> {
        self.name_to_sign().map_or(Ok(()), |_| {
            Err(Error::corrupt("the table has no signature")
                .with_hint(format_args!("while {KEY_VARIABLE} is set, a table under db/ needs one")))
        })
    }
}
