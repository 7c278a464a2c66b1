//! A scratch folder to run commands in.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds `pages.jsonl`, and `pages.tatami` with an index and `url` as its sort key.
    pub fn with_pages() -> Self {
        let sandbox = Self::new();
        sandbox.write_rows("pages.jsonl", &pages());
        sandbox.ok("convert pages.jsonl pages.tatami --index title^3,body --sort-key url --row-group-rows 50");
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_rows(&self, name: &str, rows: &[Value]) {
        self.write(name, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    }

    /// The names in a folder, hidden ones included.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tatami"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The stdout and stderr of a command that must succeed.
    pub fn both(&self, line: &str) -> (String, String) {
        let output = self.run(line);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{line}: {stderr}");
        (String::from_utf8(output.stdout).unwrap(), stderr)
    }

    /// The stdout of a command that must succeed.
    pub fn ok(&self, line: &str) -> String {
        self.both(line).0
    }

    /// The stdout of a command that must succeed, with `input` in a pipe to its stdin.
    pub fn piped(&self, input: &[u8], line: &str) -> String {
        let mut child = self.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{line}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The JSON Lines of a command that must succeed.
    pub fn rows(&self, line: &str) -> Vec<Value> {
        self.ok(line).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One column of those rows.
    pub fn column(&self, line: &str, name: &str) -> Vec<Value> {
        self.rows(line).iter().map(|row| row[name].clone()).collect()
    }

    /// The `--stats` line of a command.
    pub fn stats(&self, line: &str) -> Value {
        serde_json::from_str(self.both(&format!("{line} --stats")).1.lines().last().unwrap()).unwrap()
    }

    /// Checks that a command ends with `status`, says all of `words`, and leaves nothing behind.
    pub fn fails(&self, line: &str, status: i32, words: &[&str]) {
        let before = self.names("");
        let output = self.run(line);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {stderr}");
        assert!(words.iter().all(|word| stderr.contains(word)), "{line}: {stderr}");
        assert_eq!(self.names(""), before, "{line}");
    }
}

/// 200 pages in the order of their URLs. Page 7 is about write ahead logs, and page 9 mentions them.
pub fn pages() -> Vec<Value> {
    let page = |id: u32| {
        let (title, body) = match id {
            7 => ("Write ahead log", "A <b>write ahead log</b> makes commits durable."),
            9 => ("Storage", "Keep a log ahead of each write, then checkpoint."),
            _ if id.is_multiple_of(2) => ("Even page", "Zone maps skip pages & row groups."),
            _ => ("Odd page", "Bloom filters rule out files."),
        };
        let lang = ["en", "de", "fr"][id as usize % 3];
        json!({"id": id, "url": format!("https://a.example/{id:03}"), "lang": lang, "title": title, "body": body})
    };
    (0..200).map(page).collect()
}
