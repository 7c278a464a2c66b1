//! The profiles in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;

use ini::{Ini, ParseOption};
use tatami_runtime::{Error, Result};

use crate::remote::Variables;

const DEFAULT: &str = "default";

#[derive(Clone, Default)]
pub(super) struct Profile {
    pub name: String,
    settings: BTreeMap<String, String>,
}

impl Profile {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

pub(super) struct Profiles(BTreeMap<String, Profile>);

impl Profiles {
    /// Reads both files. The credentials file wins.
    pub(super) fn load(variables: &Variables) -> Result<Self> {
        let mut profiles = BTreeMap::<String, Profile>::new();
        let files = [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")];
        for (variable, usual) in files {
            let Some(path) = variables.path(variable, usual).filter(|path| path.is_file()) else { continue };
            let literal = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
            let ini =
                Ini::load_from_file_opt(&path, literal).map_err(|error| Error::input(error).at(path.display()))?;
            for (section, settings) in &ini {
                let Some(section) = section else { continue };
                let name = section.strip_prefix("profile ").unwrap_or(section).trim().trim_matches('"');
                let profile = profiles.entry(name.to_owned()).or_default();
                name.clone_into(&mut profile.name);
                profile.settings.extend(settings.iter().map(|(key, value)| (key.to_lowercase(), value.to_owned())));
            }
        }
        Ok(Self(profiles))
    }

    /// The name that the environment asks for, if any.
    pub(super) fn asked_for(variables: &Variables) -> Option<&str> {
        variables.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])
    }

    pub(super) fn chosen(&self, variables: &Variables) -> Result<Profile> {
        match Self::asked_for(variables) {
            None | Some(DEFAULT) => Ok(self.0.get(DEFAULT).cloned().unwrap_or_default()),
            Some(name) => self.named(name).cloned(),
        }
    }

    pub(super) fn named(&self, name: &str) -> Result<&Profile> {
        self.0.get(name).ok_or_else(|| {
            let error = Error::input(format_args!("there is no AWS profile {name:?}"));
            match self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ") {
                known if known.is_empty() => error.with_hint("neither ~/.aws/config nor ~/.aws/credentials has any"),
                known => error.with_hint(format_args!("the profiles are: {known}")),
            }
        })
    }
}
