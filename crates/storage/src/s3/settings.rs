//! Where a bucket is and how to sign for it, from the usual variables and profile files.
//!
//! Given no credentials, `object_store` asks the instance metadata service. So it is never left without any, unless
//! the user has turned that service on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ini::{Ini, ParseOption};
use tatami_runtime::{Error, Result};

const INSTANCE_METADATA: &str = "TATAMI_INSTANCE_METADATA";
const KEY_ID: &str = "aws_access_key_id";
const SECRET: &str = "aws_secret_access_key";
const TOKEN: &str = "aws_session_token";
const UNSIGNED: &str = "aws_skip_signature";

/// Each of these, when complete, makes `object_store` fetch credentials from the service that it names.
const ROLE_SOURCES: [&[&str]; 3] = [
    &["aws_web_identity_token_file", "aws_role_arn"],
    &["aws_container_credentials_relative_uri"],
    &["aws_container_credentials_full_uri", "aws_container_authorization_token_file"],
];

/// An environment, in which an empty variable counts as unset.
pub(crate) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(crate) fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(variables.into_iter().filter(|(_, value)| !value.is_empty()).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
    }

    /// The chosen profile, from both files. The credentials file wins.
    fn profile(&self) -> Result<BTreeMap<String, String>> {
        let name = self.get("AWS_PROFILE").unwrap_or("default");
        let mut profile = BTreeMap::new();
        for (variable, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
            let usual = || self.get("HOME").map(|home| [home, ".aws", file].iter().collect());
            let Some(path) = self.get(variable).map(PathBuf::from).or_else(usual).filter(|path| path.is_file()) else {
                continue;
            };
            let literal = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
            let ini =
                Ini::load_from_file_opt(&path, literal).map_err(|error| Error::input(error).at(path.display()))?;
            let sections = [ini.section(Some(name)), ini.section(Some(format!("profile {name}")))];
            profile.extend(
                sections.into_iter().flatten().flatten().map(|(key, value)| (key.to_lowercase(), value.to_owned())),
            );
        }
        Ok(profile)
    }
}

/// `object_store`'s options, by its names for them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Settings(pub(super) BTreeMap<String, String>);

impl Settings {
    pub(super) fn resolve(bucket: &str, variables: &Variables) -> Result<Self> {
        let ours = variables.0.iter().filter(|(name, _)| name.starts_with("AWS_"));
        let mut settings = Self(ours.map(|(name, value)| (name.to_lowercase(), value.clone())).collect());
        let profile = variables.profile()?;
        settings.0.retain(|name, _| !name.starts_with("aws_bucket"));
        settings.set("aws_bucket", bucket);
        settings.keep_first(&["aws_region", "aws_default_region"], profile.get("region"));
        settings.keep_first(&["aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint"], profile.get("endpoint_url"));
        settings.keep_first(&["aws_ca_bundle"], profile.get("ca_bundle"));
        settings.choose_credentials(variables, &profile)?;
        if let Some(endpoint) = settings.0.get("aws_endpoint_url_s3") {
            if endpoint.contains('@') {
                // Every error would repeat it.
                return Err(Error::usage("the endpoint's URL must hold no user name or password"));
            }
            let url = reqwest::Url::parse(endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            let url = url.ok_or_else(|| {
                Error::usage(format_args!("the endpoint {endpoint:?} is not an http:// or https:// URL"))
            })?;
            settings.set("aws_endpoint_url_s3", url.as_str());
            if url.scheme() == "http" {
                settings.set("aws_allow_http", "true");
                // Loading them takes longer than a search, and with fixed keys nothing here speaks TLS.
                settings.set("aws_disable_system_certificates", &settings.has(KEY_ID).to_string());
            }
        }
        Ok(settings)
    }

    fn choose_credentials(&mut self, variables: &Variables, profile: &BTreeMap<String, String>) -> Result<()> {
        let anonymous = variables.is_on("AWS_SKIP_SIGNATURE") || variables.is_on("AWS_NO_SIGN_REQUEST");
        self.set(UNSIGNED, &anonymous.to_string());
        // As in Amazon's own tools, a pod's role comes before a profile that nobody asked for.
        let is_pod = variables.get("AWS_PROFILE").is_none() && ROLE_SOURCES[0].iter().all(|name| self.has(name));
        if anonymous {
            [KEY_ID, SECRET].iter().for_each(|name| self.set(name, "anonymous"));
        } else if !self.has(KEY_ID) && !is_pod && profile.contains_key(KEY_ID) {
            self.0.remove(TOKEN);
            self.0.extend(
                [KEY_ID, SECRET, TOKEN].iter().filter_map(|&name| Some((name.to_owned(), profile.get(name)?.clone()))),
            );
        }
        if self.has(KEY_ID) != self.has(SECRET) {
            return Err(Error::input("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set"));
        }
        // These go into headers, and `object_store` panics on what a header cannot hold.
        let unfit =
            |name: &&str| self.0.get(*name).is_some_and(|value| !value.bytes().all(|byte| byte.is_ascii_graphic()));
        if let Some(name) = [KEY_ID, TOKEN, "aws_token", "aws_region"].into_iter().find(unfit) {
            return Err(Error::input(format_args!(
                "{} holds a space or an unprintable character",
                name.to_uppercase()
            )));
        }
        let has_role = ROLE_SOURCES.iter().any(|names| names.iter().all(|name| self.has(name)));
        if self.has(KEY_ID) || has_role || variables.is_on(INSTANCE_METADATA) {
            return Ok(());
        }
        let profile =
            variables.get("AWS_PROFILE").map_or(String::new(), |name| format!(" (the profile {name:?} has no keys)"));
        Err(Error::input(format_args!("no S3 credentials were found{profile}")).with_hint(format_args!(
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; AWS_NO_SIGN_REQUEST=true reads a public \
             bucket, and {INSTANCE_METADATA}=true uses the role of an EC2 instance"
        )))
    }

    /// Of several names for one setting, leaves only the first, with the value of the first that is set.
    fn keep_first(&mut self, names: &[&str], otherwise: Option<&String>) {
        let values: Vec<String> = names.iter().filter_map(|name| self.0.remove(*name)).collect();
        if let Some(value) = values.first().or(otherwise) {
            self.set(names[0], value);
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(variables: &[(&str, &str)]) -> Result<BTreeMap<String, String>> {
        let variables = Variables::new(variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        Settings::resolve("bucket", &variables).map(|settings| settings.0)
    }

    #[test]
    fn without_credentials_no_client_is_configured() {
        let incomplete: [&[(&str, &str)]; 5] = [
            &[],
            &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")],
            &[("AWS_ROLE_ARN", "role")],
            &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1")],
            &[("AWS_SKIP_SIGNATURE", "false"), (INSTANCE_METADATA, "false")],
        ];
        for variables in incomplete {
            assert_eq!(resolve(variables).unwrap_err().message(), "no S3 credentials were found");
        }
        assert!(!resolve(&[(INSTANCE_METADATA, "true")]).unwrap().contains_key(KEY_ID));
        assert_eq!(resolve(&[("AWS_NO_SIGN_REQUEST", "YES")]).unwrap()[UNSIGNED], "true");
    }

    #[test]
    fn variables_win_over_the_profile() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join(".aws");
        std::fs::create_dir(&folder).unwrap();
        let config = "[default]\nregion = no\n[profile work]\nregion = eu-west-1\nendpoint_url = http://127.0.0.1:9\ns3 =\n  a = b\n";
        std::fs::write(folder.join("config"), config).unwrap();
        std::fs::write(folder.join("credentials"), "[work]\naws_access_key_id = id\naws_secret_access_key = a\\b/+=\n")
            .unwrap();
        let mut variables =
            vec![("HOME", home.path().to_str().unwrap()), ("AWS_PROFILE", "work"), ("AWS_SESSION_TOKEN", "t")];

        let found = resolve(&variables).unwrap();
        assert_eq!(
            [&found[KEY_ID], &found[SECRET], &found["aws_region"], &found["aws_allow_http"]],
            ["id", "a\\b/+=", "eu-west-1", "true"]
        );
        assert!(!found.contains_key(TOKEN));

        variables.extend([("AWS_ACCESS_KEY_ID", "x"), ("AWS_SECRET_ACCESS_KEY", "y"), ("AWS_DEFAULT_REGION", "z")]);
        let found = resolve(&variables).unwrap();
        assert_eq!([&found[KEY_ID], &found[SECRET], &found["aws_region"], &found[TOKEN]], ["x", "y", "z", "t"]);
    }
}
