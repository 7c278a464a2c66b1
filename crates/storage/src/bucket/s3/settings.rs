//! Where a bucket is, from the usual variables and profile files.

use std::collections::BTreeMap;
use std::num::NonZero;

use object_store::aws::AmazonS3ConfigKey;
use tatami_runtime::{Error, Place, Result};

use super::credentials::S3Credentials;
use super::profile::Profiles;
use crate::remote::{TransportOptions, Variables, check_header_value, endpoint_url};

const DEFAULT_REGION: &str = "us-east-1";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::bucket) struct S3Settings {
    pub(super) bucket: String,
    /// Where to ask first. A bucket that is elsewhere says so.
    pub(super) region: String,
    pub(super) endpoint: Option<String>,
    pub(super) sts_endpoint: String,
    pub(super) credentials: S3Credentials,
    pub(in crate::bucket) max_attempts: Option<NonZero<usize>>,
    /// Any other options of `object_store`, by its names for them.
    pub(super) options: BTreeMap<String, String>,
    pub(super) transport: TransportOptions,
}

impl S3Settings {
    pub(in crate::bucket) fn resolve(bucket: &str, variables: &Variables) -> Result<Self> {
        let profiles = Profiles::load(variables)?;
        let profile = profiles.chosen(variables)?;
        let region = variables.first(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or(profile.get("region"));
        let region = region.unwrap_or(DEFAULT_REGION);
        check_header_value("AWS_REGION", region)?;

        let for_all_services = variables.get("AWS_ENDPOINT_URL").or(profile.get("endpoint_url"));
        let endpoint =
            variables.first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]).or(for_all_services);
        // An endpoint of Amazon's that is given for all services is most likely S3's alone.
        let for_sts =
            variables.get("AWS_ENDPOINT_URL_STS").or(for_all_services.filter(|url| !url.contains(".amazonaws.")));
        let sts_endpoint = match for_sts {
            Some(url) => endpoint_url(url)?,
            None if region.starts_with("cn-") => format!("https://sts.{region}.amazonaws.com.cn"),
            None => format!("https://sts.{region}.amazonaws.com"),
        };
        let max_attempts = match (variables.count("AWS_MAX_ATTEMPTS")?, profile.get("max_attempts")) {
            (None, Some(count)) => {
                Some(count.parse().map_err(|error| Error::input(error).at(Place::other("max_attempts")))?)
            }
            (count, _) => count,
        };
        let options = variables.beneath("AWS_").filter(|(name, _)| !name.starts_with("endpoint"));
        let options = options.map(|(name, value)| (format!("aws_{name}"), value));
        let bundle = profile.get("ca_bundle").map(|path| ("ca_bundle".to_owned(), path.to_owned()));
        Ok(Self {
            bucket: bucket.to_owned(),
            region: region.to_owned(),
            endpoint: endpoint.map(endpoint_url).transpose()?,
            sts_endpoint,
            credentials: S3Credentials::choose(variables, &profiles, &profile)?,
            max_attempts,
            options: options.filter(|(name, _)| name.parse::<AmazonS3ConfigKey>().is_ok()).collect(),
            transport: bundle.into_iter().chain(variables.beneath("AWS_")).collect(),
        })
    }

    pub(super) fn in_region(&self, region: &str) -> Self {
        let moved =
            |url: &String| url.replace(&format!(".{}.amazonaws.", self.region), &format!(".{region}.amazonaws."));
        let endpoint = self.endpoint.as_ref().filter(|url| *url != "https://s3.amazonaws.com").map(moved);
        Self { region: region.to_owned(), endpoint, ..self.clone() }
    }

    /// Whether this is a bucket of S3 Express One Zone, or an access point for one.
    pub(in crate::bucket) fn is_directory_bucket(&self) -> bool {
        self.bucket.ends_with("--x-s3") || self.bucket.ends_with("--xa-s3")
    }

    /// Cloudflare's R2 does. It is known by its host or, behind a proxy, by its region.
    pub(in crate::bucket) fn needs_equal_parts(&self) -> bool {
        self.region == "auto" || self.endpoint.as_ref().is_some_and(|url| url.contains(".r2.cloudflarestorage.com"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::remote::INSTANCE_METADATA;

    fn resolve(variables: &[(&str, &str)]) -> Result<S3Settings> {
        let variables = Variables::new(variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        S3Settings::resolve("bucket", &variables)
    }

    #[test]
    fn without_credentials_no_client_is_configured() {
        let incomplete: [&[(&str, &str)]; 4] = [
            &[],
            &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")],
            &[("AWS_ROLE_ARN", "role")],
            &[("AWS_SKIP_SIGNATURE", "false"), (INSTANCE_METADATA, "false")],
        ];
        for variables in incomplete {
            assert_eq!(resolve(variables).err().unwrap().message(), "no S3 credentials were found");
        }
        assert!(resolve(&[(INSTANCE_METADATA, "true")]).unwrap().credentials == S3Credentials::Instance);
        assert!(resolve(&[("AWS_NO_SIGN_REQUEST", "YES")]).unwrap().credentials == S3Credentials::Anonymous);
    }

    #[test]
    fn a_containers_token_goes_in_the_clear_only_to_its_own_machine() {
        let with = |url| resolve(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", url)]);
        assert!(with("http://127.0.0.2/keys").is_ok() && with("https://agent.invalid/keys").is_ok());
        assert!(with("http://agent.invalid/keys").is_err());
    }

    #[test]
    fn an_endpoint_of_amazons_moves_with_the_bucket() {
        let settings =
            resolve(&[("AWS_NO_SIGN_REQUEST", "1"), ("AWS_ENDPOINT_URL", "https://s3.us-east-1.amazonaws.com")]);
        assert_eq!(settings.unwrap().in_region("eu-west-1").endpoint.unwrap(), "https://s3.eu-west-1.amazonaws.com");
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
        assert_eq!((found.region.as_str(), found.endpoint.as_deref()), ("eu-west-1", Some("http://127.0.0.1:9")));
        assert!(found.credentials == S3Credentials::Keys { id: "id".into(), secret: "a\\b/+=".into(), token: None });

        variables.extend([("AWS_ACCESS_KEY_ID", "x"), ("AWS_SECRET_ACCESS_KEY", "y"), ("AWS_DEFAULT_REGION", "z")]);
        let found = resolve(&variables).unwrap();
        assert_eq!(found.region, "z");
        assert!(
            found.credentials == S3Credentials::Keys { id: "x".into(), secret: "y".into(), token: Some("t".into()) }
        );
    }
}
