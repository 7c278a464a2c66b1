//! Who signs for a bucket, chosen in the order of Amazon's own tools.
//!
//! A profile that cannot be used is an error. Going on to the next source would sign as someone else.

use reqwest::Url;
use tatami_runtime::{Error, Result};

use super::profile::{Profile, Profiles};
use crate::remote::{INSTANCE_METADATA, Variables, check_header_value};

const ECS_AGENT: &str = "169.254.170.2";
/// The hosts besides loopback that a container's token may go to without TLS.
const CONTAINER_AGENTS: [&str; 4] = [ECS_AGENT, "169.254.170.23", "[fd00:ec2::23]", "localhost"];
/// A longer chain of `source_profile`s is a circle.
const MAX_CHAIN: usize = 16;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum S3Credentials {
    Anonymous,
    Keys {
        id: String,
        secret: String,
        token: Option<String>,
    },
    /// A role, assumed by whoever `source` signs as.
    Role {
        role: IamRole,
        source: Box<S3Credentials>,
    },
    WebIdentity {
        role: IamRole,
        token_file: String,
    },
    Container {
        url: String,
        token: Option<String>,
        token_file: Option<String>,
    },
    Instance,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct IamRole {
    pub arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<String>,
    pub seconds: Option<String>,
}

impl S3Credentials {
    pub(super) fn choose(variables: &Variables, profiles: &Profiles, profile: &Profile) -> Result<Self> {
        if variables.is_on("AWS_SKIP_SIGNATURE") || variables.is_on("AWS_NO_SIGN_REQUEST") {
            return Ok(Self::Anonymous);
        }
        let is_asked_for = Profiles::asked_for(variables).is_some();
        // Such a profile is there to turn the environment's keys into a role.
        let builds_on_keys = is_asked_for && profile.get("credential_source") == Some("Environment");
        if !builds_on_keys && let Some(keys) = Self::keys_in_environment(variables)? {
            return Ok(keys);
        }
        // A pod's role comes before a profile that nobody asked for.
        let pod = Self::web_identity(variables);
        if !is_asked_for && let Some(pod) = pod {
            return Ok(pod);
        }
        if let Some(credentials) = Self::of_profile(variables, profiles, profile, 0)? {
            return Ok(credentials);
        }
        match pod {
            Some(pod) => Ok(pod),
            None => match Self::container(variables)? {
                Some(container) => Ok(container),
                None => Self::instance(variables, profile),
            },
        }
    }

    fn keys(id: Option<&str>, secret: Option<&str>, token: Option<&str>) -> Result<Option<Self>> {
        let (id, secret) = match (id, secret) {
            (Some(id), Some(secret)) => (id, secret),
            (None, None) => return Ok(None),
            _ => return Err(Error::input("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")),
        };
        check_header_value("AWS_ACCESS_KEY_ID", id)?;
        check_header_value("AWS_SESSION_TOKEN", token.unwrap_or_default())?;
        Ok(Some(Self::Keys { id: id.to_owned(), secret: secret.to_owned(), token: token.map(str::to_owned) }))
    }

    fn keys_in_environment(variables: &Variables) -> Result<Option<Self>> {
        let token = variables.first(&["AWS_SESSION_TOKEN", "AWS_TOKEN"]);
        Self::keys(variables.get("AWS_ACCESS_KEY_ID"), variables.get("AWS_SECRET_ACCESS_KEY"), token)
    }

    fn web_identity(variables: &Variables) -> Option<Self> {
        let role = IamRole {
            arn: variables.get("AWS_ROLE_ARN")?.to_owned(),
            session_name: variables.get("AWS_ROLE_SESSION_NAME").map(str::to_owned),
            external_id: None,
            seconds: None,
        };
        Some(Self::WebIdentity { role, token_file: variables.get("AWS_WEB_IDENTITY_TOKEN_FILE")?.to_owned() })
    }

    /// `depth` counts the profiles that led to this one as their `source_profile`.
    fn of_profile(variables: &Variables, profiles: &Profiles, profile: &Profile, depth: usize) -> Result<Option<Self>> {
        let owned = |name: &str| profile.get(name).map(str::to_owned);
        let unusable = |why: &str| Error::input(format_args!("the AWS profile {:?} {why}", profile.name));
        let token = profile.get("aws_session_token");
        let keys = Self::keys(profile.get("aws_access_key_id"), profile.get("aws_secret_access_key"), token)?;
        if depth > 0 && keys.is_some() {
            return Ok(keys);
        }
        let needs_a_login = match profile.get("role_arn") {
            Some(_) => ["mfa_serial"].as_slice(),
            None if keys.is_some() => &["sso_session", "sso_start_url"],
            None => &["sso_session", "sso_start_url", "login_session", "credential_process"],
        };
        if let Some(setting) = needs_a_login.iter().find(|name| profile.get(name).is_some()) {
            return Err(unusable(&format!("uses {setting}, which only Amazon's own tools can follow"))
                .with_hint("run `eval \"$(aws configure export-credentials --format env)\"` first"));
        }
        let Some(arn) = owned("role_arn") else { return Ok(keys) };
        let role = IamRole {
            arn,
            session_name: owned("role_session_name"),
            external_id: owned("external_id"),
            seconds: owned("duration_seconds"),
        };
        if let Some(token_file) = owned("web_identity_token_file") {
            return Ok(Some(Self::WebIdentity { role, token_file }));
        }
        let source = match (profile.get("source_profile"), profile.get("credential_source")) {
            _ if depth == MAX_CHAIN => return Err(unusable("is its own source_profile, and has no keys")),
            (Some(name), None) => Self::of_profile(variables, profiles, profiles.named(name)?, depth + 1)?,
            (None, Some("Environment")) => Self::keys_in_environment(variables)?,
            (None, Some("EcsContainer")) => Self::container(variables)?,
            (None, Some("Ec2InstanceMetadata")) => Some(Self::instance(variables, profile)?),
            _ => return Err(unusable("has a role_arn, and so needs one source_profile or credential_source")),
        };
        let source = source.ok_or_else(|| unusable("has a role_arn, but its source has no credentials"))?;
        Ok(Some(Self::Role { role, source: Box::new(source) }))
    }

    fn container(variables: &Variables) -> Result<Option<Self>> {
        let relative = variables.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
        let url = match (relative, variables.get("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
            (Some(path), _) => format!("http://{ECS_AGENT}{path}"),
            (None, Some(url)) => url.to_owned(),
            (None, None) => return Ok(None),
        };
        if !Url::parse(&url).is_ok_and(|url| may_get_a_token(&url)) {
            return Err(Error::input(
                "the URI of a container's credentials must be https://, on loopback, or that of the ECS or EKS agent",
            ));
        }
        let token = variables.get("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(str::to_owned);
        let token_file = variables.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").map(str::to_owned);
        Ok(Some(Self::Container { url, token, token_file }))
    }

    fn instance(variables: &Variables, profile: &Profile) -> Result<Self> {
        if variables.is_on(INSTANCE_METADATA) {
            return Ok(Self::Instance);
        }
        let detail = match Profiles::asked_for(variables) {
            Some(_) if !profile.name.is_empty() => format!(" (the profile {:?} has no keys)", profile.name),
            _ => String::new(),
        };
        Err(Error::input(format_args!("no S3 credentials were found{detail}")).with_hint(format_args!(
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; AWS_NO_SIGN_REQUEST=true reads a public \
             bucket, and {INSTANCE_METADATA}=true uses the role of an EC2 instance"
        )))
    }
}

fn may_get_a_token(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_loopback = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback());
    url.scheme() == "https" || is_loopback || CONTAINER_AGENTS.contains(&host)
}
