//! `tatami serve`. The server's own behaviour is tested in its crate.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::sandbox::Sandbox;

#[test]
fn it_gives_the_rows_that_search_prints_and_ends_cleanly_at_sigterm() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("token", "secret\n");
    let mut command = sandbox.command("serve pages.tatami --addr 127.0.0.1:0 --token-file token --timeout 30s");
    let mut server = command.stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(server.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let mut stream = TcpStream::connect(line.split("http://").nth(1).unwrap().trim_end_matches('/')).unwrap();
    write!(stream, "GET /search?q=write+log HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer secret\r\n\r\n")
        .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    Command::new("sh").args(["-c", &format!("kill -TERM {}", server.id())]).status().unwrap();
    assert_eq!(server.wait().unwrap().code(), Some(0));
    let answer: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(answer["results"], Value::from(sandbox.rows("search pages.tatami 'write log'")));
}

#[test]
fn wrong_settings_are_refused_before_it_listens() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("token", "\n");
    sandbox.fails("serve pages.tatami --addr 127.0.0.1:0 --token-file token", 2, &["token"]);
    sandbox.fails("serve pages.tatami --addr 127.0.0.1:0 --max-in-flight 0", 2, &["at least 1"]);
    sandbox.fails("serve pages.jsonl --addr 127.0.0.1:0", 1, &["tatami convert"]);
}
