//! Signed manifests: a keyed BLAKE3 hash, on every collection that lies at `db/DB/TABLE`.

use tatami_runtime::{Action, Error, Result, action, message, option};

use crate::store::collection::Collection;
use crate::store::signing_key::{KEY_VARIABLE, SIGNATURE_BYTES, SigningKey};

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
                    SigningKey::public_in_base64()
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

    /// Fails if a table in this folder must be signed.
    pub(crate) fn check_may_be_unsigned(&self) -> Result<()> {
        if self.name_to_sign().is_none() {
            return Ok(());
        }
        Err(Error::corrupt("the table has no signature")
            .with_hint(format_args!("while {KEY_VARIABLE} is set, a table under db/ needs one")))
    }
}
