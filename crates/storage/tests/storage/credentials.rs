//! Who a request is signed as.

use chrono::{TimeDelta, Utc};
use tatami_runtime::Result;

use crate::servers::bucket::error;
use crate::servers::{Reply, Request, Server, form, parse};

const CONFIG: &str = "
[default]
aws_access_key_id = usual
aws_secret_access_key = secret
[profile work]
aws_access_key_id = worker
aws_secret_access_key = secret
[profile role]
role_arn = admin
source_profile = work
external_id = x
[profile chained]
role_arn = auditor
source_profile = role
[profile own]
role_arn = self
source_profile = own
aws_access_key_id = owner
aws_secret_access_key = secret
[profile built]
role_arn = deployer
credential_source = Environment
[profile forbidden]
role_arn = root
source_profile = work
[profile circle]
role_arn = none
source_profile = circle
[profile instance]
role_arn = none
credential_source = Ec2InstanceMetadata
[profile sso]
sso_session = company
";

fn key_id(request: &Request) -> &str {
    request.header("authorization").split_once("Credential=").map_or("", |(_, rest)| rest.split('/').next().unwrap())
}

/// STS, a container's agent and a bucket in one. An object holds the key id that it was asked for with.
fn answer(request: &Request) -> Reply {
    let fields = form(&String::from_utf8_lossy(&request.body));
    match request.path.as_str() {
        "/" if fields["RoleArn"] == "root" => error(403, "AccessDenied"),
        "/" => {
            let action = &fields["Action"];
            let by = fields.get("WebIdentityToken").map_or(key_id(request), String::as_str);
            let id = format!("{by}>{}{}", fields["RoleArn"], fields.get("ExternalId").map_or("", String::as_str));
            let keys = format!(
                "<AccessKeyId>{}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
                 <Expiration>{}</Expiration>",
                id.replace('>', "&gt;"),
                (Utc::now() + TimeDelta::hours(1)).to_rfc3339()
            );
            let result = format!("<{action}Result><Credentials>{keys}</Credentials></{action}Result>");
            Reply::new(200, format!("<{action}Response>{result}</{action}Response>"))
        }
        "/agent" => {
            let keys = serde_json::json!({
                "AccessKeyId": format!("container-{}", request.header("authorization")),
                "SecretAccessKey": "s",
                "Token": "t",
                "Expiration": Utc::now() + TimeDelta::seconds(request.query["seconds"].parse().unwrap()),
            });
            Reply::new(200, keys.to_string())
        }
        _ => Reply::new(200, key_id(request))
            .with("etag", "\"1\"")
            .with("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT"),
    }
}

fn signer(server: &Server, config: &str, variables: &[(&str, &str)]) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, config)?;
    let usual = [
        ("AWS_ENDPOINT_URL", server.url.as_str()),
        // Should the metadata service be asked by mistake, the request stays here and is seen.
        ("AWS_METADATA_ENDPOINT", server.url.as_str()),
        ("AWS_CONFIG_FILE", file.path().to_str().unwrap()),
    ];
    let bytes = parse("s3://bucket/a", &[&usual, variables].concat())?.read()?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[test]
fn a_profile_signs_with_its_keys_or_its_role() {
    let server = Server::start(answer);
    let keys = [("AWS_ACCESS_KEY_ID", "given"), ("AWS_SECRET_ACCESS_KEY", "secret")];
    let cases: [(&[(&str, &str)], &str); 8] = [
        (&[], "usual"),
        (&[("AWS_DEFAULT_PROFILE", "work")], "worker"),
        (&[("AWS_PROFILE", "work"), ("AWS_DEFAULT_PROFILE", "role")], "worker"),
        (&[("AWS_PROFILE", "role")], "worker>adminx"),
        (&[("AWS_PROFILE", "chained")], "worker>adminx>auditor"),
        (&[("AWS_PROFILE", "own")], "owner>self"),
        (&[("AWS_PROFILE", "built"), keys[0], keys[1]], "given>deployer"),
        (&[("AWS_PROFILE", "work"), keys[0], keys[1]], "given"),
    ];
    for (variables, expected) in cases {
        assert_eq!(signer(&server, CONFIG, variables).unwrap(), expected);
    }
}

#[test]
fn a_profile_that_cannot_be_used_is_not_passed_over() {
    let server = Server::start(answer);
    let agent = format!("{}/agent?seconds=3600", server.url);
    for (profile, cause) in [
        ("wrok", "there is no AWS profile \"wrok\""),
        ("sso", "uses sso_session"),
        ("circle", "is its own source_profile"),
        ("instance", "no S3 credentials were found"),
        ("forbidden", "the role root: the server answered AccessDenied"),
    ] {
        let variables = [("AWS_PROFILE", profile), ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &agent)];
        let error = signer(&server, CONFIG, &variables).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    let with_keys = [("AWS_PROFILE", "wrok"), ("AWS_ACCESS_KEY_ID", "given"), ("AWS_SECRET_ACCESS_KEY", "secret")];
    assert!(signer(&server, CONFIG, &with_keys).is_err());
    assert!(server.requests().iter().all(|request| request.path == "/"));
}

#[test]
fn a_containers_keys_are_fetched_once_and_again_when_they_expire() {
    let server = Server::start(answer);
    for (seconds, fetches) in [(3600, 1), (0, 2)] {
        let agent = format!("{}/agent?seconds={seconds}", server.url);
        let variables =
            [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent), ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pass")];
        assert_eq!([(); 2].map(|()| signer(&server, "", &variables).unwrap()), ["container-pass"; 2]);
        assert_eq!(server.requests().iter().filter(|request| request.path == "/agent").count(), fetches);
    }
}

#[test]
fn a_pods_token_is_read_from_its_file() {
    let server = Server::start(answer);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "jwt\n").unwrap();
    let path = file.path().to_str().unwrap();
    let pod = [("AWS_ROLE_ARN", "pod"), ("AWS_WEB_IDENTITY_TOKEN_FILE", path)];
    assert_eq!(signer(&server, CONFIG, &pod).unwrap(), "jwt>pod");
    let agent = format!("{}/agent?seconds=3600", server.url);
    let pod = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", path)];
    assert_eq!(signer(&server, "", &pod).unwrap(), "container-jwt");
}

/// The error comes from reading the URL, before there is a client that could ask anything.
#[test]
fn without_credentials_no_store_is_made() {
    for (url, variables) in [
        ("gs://bucket/a", &[][..]),
        ("az://container/a", &[("AZURE_STORAGE_ACCOUNT_NAME", "account")]),
        ("az://container/a", &[("AZURE_STORAGE_ACCOUNT_NAME", "account"), ("AZURE_CLIENT_ID", "id")]),
    ] {
        let error = parse(url, variables).unwrap_err();
        assert!(error.hint().unwrap().contains("TATAMI_INSTANCE_METADATA"), "{error}");
    }
}

#[test]
fn google_and_azure_send_the_credentials_that_they_were_given() {
    let server = Server::start(|request| match request.path.as_str() {
        "/tenant/oauth2/v2.0/token" => Reply::new(200, r#"{"access_token": "issued", "expires_in": 3600}"#),
        _ => error(403, "AuthenticationFailed"),
    });
    let url = server.url.as_str();
    let connection = format!("BlobEndpoint={url};SharedAccessSignature=sv=1&sig=secret");
    let principal = [
        ("AZURE_STORAGE_ENDPOINT", url),
        ("AZURE_AUTHORITY_HOST", url),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "id"),
        ("AZURE_CLIENT_SECRET", "secret"),
    ];
    let cases: [(&str, &[(&str, &str)], &str, &str); 4] = [
        ("gs://b/a", &[("GOOGLE_BASE_URL", url), ("GOOGLE_OAUTH_ACCESS_TOKEN", "secret")], "/b/a", "Bearer secret"),
        ("gs://b/a", &[("STORAGE_EMULATOR_HOST", &url["http://".len()..])], "/b/a", ""),
        ("az://b/a", &[("AZURE_STORAGE_CONNECTION_STRING", &connection)], "/b/a?sv=1&sig=secret", ""),
        ("az://b/a", &principal, "/b/a", "Bearer issued"),
    ];
    for (file, variables, target, authorization) in cases {
        let error = parse(file, variables).unwrap().read().unwrap_err();
        assert!(!error.to_string().contains("secret"), "{error}");
        let request = server.requests().pop().unwrap();
        assert_eq!((request.target.as_str(), request.header("authorization")), (target, authorization));
    }
}
