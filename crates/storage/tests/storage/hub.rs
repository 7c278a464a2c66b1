//! Data sets at `hf://` URLs.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tatami_storage::Location;

use crate::noise;
use crate::servers::hub::{Hub, TOKEN};
use crate::servers::{Reply, parse};

fn paths(pattern: &Location) -> Vec<String> {
    pattern
        .glob()
        .unwrap()
        .iter()
        .map(|entry| entry.location.as_str().splitn(6, '/').last().unwrap().to_owned())
        .collect()
}

#[test]
fn globs_match_across_pages_and_folders() {
    let hub = Hub::start(|_| None);
    let all = ["README.md", "data/a #1.csv", "data/b.csv", "data/c.txt", "data/d.csv", "data/deep/e.csv"];
    hub.commit(&all.map(|path| (path, path.as_bytes())));
    assert_eq!(paths(&hub.at("/data/*.csv")), ["data/a #1.csv", "data/b.csv", "data/d.csv"]);
    assert_eq!(paths(&hub.at("/*/deep/?.csv")), ["data/deep/e.csv"]);
    assert_eq!(paths(&hub.at("/**")), all);
    assert!(paths(&hub.at("/none/*")).is_empty());
    assert_eq!(hub.at("/data/a #1.csv").read().unwrap(), "data/a #1.csv");
    assert_eq!((hub.at("/data").stat().unwrap(), hub.at("/data/x").stat().unwrap()), (None, None));
}

#[test]
fn a_file_is_read_at_the_commit_that_listed_it_and_keeps_its_etag_through_others() {
    let hub = Hub::start(|_| None);
    hub.commit(&[("a", b"old"), ("b", b"same")]);
    let before = hub.at("/*").glob().unwrap();
    hub.commit(&[("a", b"new")]);
    assert_eq!(before[0].open().unwrap().read_range(0..3).unwrap(), "old");

    let after = hub.at("@main/*").glob().unwrap();
    assert!(after[0].etag != before[0].etag && after[1] == before[1]);
    assert_eq!(hub.at("/b").stat().unwrap().unwrap(), before[1]);
    for revision in ["refs/convert/parquet", "refs%2Fconvert%2Fparquet", "~parquet", &"0".repeat(40)] {
        assert_eq!(hub.at(&format!("@{revision}/a")).read().unwrap(), "old");
    }
}

#[test]
fn a_file_is_resolved_once_and_again_when_its_url_expires() {
    let hub = Hub::start(|_| None);
    let content = noise(1 << 20);
    hub.commit(&[("a", &content)]);
    let entry = hub.at("/a").stat().unwrap().unwrap();
    let ranges: Vec<_> = (0..10).map(|step| step * 100_000..step * 100_000 + 10).collect();
    for _ in 0..2 {
        for _ in 0..2 {
            assert_eq!(entry.open().unwrap().read_many(&ranges).unwrap()[9], content[900_000..900_010]);
        }
        assert_eq!(hub.api.requests().iter().filter(|request| request.path.contains("/resolve/")).count(), 1);
        hub.expire_urls();
    }
    assert!(!format!("{:?}", hub.cdn.requests()).contains(TOKEN));
}

#[test]
fn a_spent_rate_limit_is_waited_out() {
    let reset_at = Mutex::new(None);
    let hub = Hub::start(move |_| {
        let is_spent = Instant::now() < *reset_at.lock().get_or_insert(Instant::now() + Duration::from_secs(1));
        is_spent.then(|| Reply::new(429, "").with("ratelimit", "\"api\";r=0;t=1"))
    });
    hub.commit(&[("a", b"-")]);
    assert!(hub.at("/a").stat().unwrap().is_some());
    assert_eq!(hub.api.requests().len(), 1 + 2);
}

#[test]
fn a_tilde_in_the_path_of_the_token_is_the_home_folder() {
    let hub = Hub::start(|_| None);
    hub.commit(&[("a", b"-")]);
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join("hub")).unwrap();
    std::fs::write(home.path().join("hub/token"), TOKEN).unwrap();
    for path in [("HF_HOME", "~/hub"), ("HF_TOKEN_PATH", "~/hub/token")] {
        let variables = [("HF_ENDPOINT", hub.api.url.as_str()), ("HOME", home.path().to_str().unwrap()), path];
        assert!(parse("hf://datasets/owner/name/a", &variables).unwrap().stat().unwrap().is_some());
    }
}

#[test]
fn a_refusal_says_what_to_do() {
    let gate = Reply::new(403, "").with("x-error-code", "GatedRepo");
    let hub = Hub::start(move |request| request.path.contains("/resolve/").then(|| gate.clone()));
    hub.commit(&[("a", b"-")]);
    assert!(hub.at("/a").read().unwrap_err().hint().unwrap().contains("terms"));
    assert!(hub.at("@v2/a").stat().unwrap_err().message().ends_with("there is no revision \"v2\""));

    let home = tempfile::tempdir().unwrap();
    let variables = [("HF_ENDPOINT", hub.api.url.as_str()), ("HF_HOME", home.path().to_str().unwrap())];
    let stat = || parse("hf://datasets/owner/name/a", &variables).unwrap().stat();
    assert_eq!(stat().unwrap_err().hint().as_deref(), Some("check its name, or set HF_TOKEN"));
    std::fs::write(home.path().join("token"), format!("{TOKEN}\n")).unwrap();
    assert!(stat().unwrap().is_some());

    for url in ["hf://owner/name/a", "hf://datasets/owner", "hf://datasets/owner/*/a", "hf://datasets/owner/name/../a"]
    {
        assert!(parse(url, &variables).unwrap_err().message().ends_with("the URL names no data set"));
    }
}
