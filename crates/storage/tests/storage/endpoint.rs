//! A service that takes JSON by POST.

use serde_json::json;
use tatami_runtime::ErrorKind;
use tatami_storage::Endpoint;

use crate::servers::{Reply, Server, first};

#[test]
fn a_refusal_that_will_not_pass_is_not_tried_again_whatever_its_status() {
    let too_long = json!({"message": "input (992 tokens) is too large to process", "type": "server_error"});
    let no_credit = json!({"message": "You exceeded your current quota", "code": "insufficient_quota"});
    for (status, reason, kind) in [(500, too_long, ErrorKind::Input), (429, no_credit, ErrorKind::Io)] {
        let refusal = Reply::new(status, json!({"error": reason}).to_string());
        let is_first = first(1);
        let server = Server::start(move |_| if is_first() { refusal.clone() } else { Reply::new(200, "{}") });
        let error = Endpoint::new(&server.url, "TATAMI_TEST_NO_KEY").unwrap().post(&json!({})).unwrap_err();
        assert_eq!((error.kind(), server.requests().len()), (kind, 1));
        assert!(error.message().contains(reason["message"].as_str().unwrap()), "{error}");
    }
}
