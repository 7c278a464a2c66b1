//! Real processes, killed and raced.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::on_disk_and_s3;
use crate::sandbox::Sandbox;

/// Whether the command succeeded before it could be killed.
pub fn survives(mut command: Command, time: Duration) -> bool {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    std::thread::sleep(time);
    child.kill().unwrap();
    child.wait().unwrap().success()
}

fn rows(ids: impl Iterator<Item = u64>, writer: u64) -> Vec<Value> {
    ids.map(|id| json!({"id": id, "writer": writer, "text": format!("row {id} by {writer}")})).collect()
}

fn writers_by_id(sandbox: &Sandbox, source: &str) -> BTreeMap<u64, u64> {
    let rows = sandbox.rows(&format!("cat {source} --columns id,writer"));
    let by_id: BTreeMap<_, _> =
        rows.iter().map(|row| (row["id"].as_u64().unwrap(), row["writer"].as_u64().unwrap())).collect();
    assert_eq!(by_id.len(), rows.len(), "a key is there twice");
    by_id
}

#[test]
fn a_killed_writer_leaves_the_old_rows_or_the_new() {
    on_disk_and_s3(|sandbox, root| {
        let table = root.join("c").to_string();
        sandbox.write_rows("0.jsonl", &rows(0..40, 0));
        let started = Instant::now();
        sandbox.ok(&format!("collection add {table} 0.jsonl --key id --index text"));
        let (step, mut model) = (started.elapsed() / 5, writers_by_id(sandbox, &table));
        for round in 1..=4 {
            let before = model.clone();
            let line = if round % 2 == 1 {
                sandbox.write_rows(&format!("{round}.jsonl"), &rows(30..50 + round, round));
                model.extend((30..50 + round).map(|id| (id, round)));
                format!("collection add {table} {round}.jsonl")
            } else {
                model.retain(|id, _| *id >= round * 5);
                format!("collection delete {table} --where 'id < {}' --purge", round * 5)
            };
            // A little later each time, until it gets through.
            let mut time = step / 2;
            while !survives(sandbox.command(&line), time) {
                assert!([&before, &model].contains(&&writers_by_id(sandbox, &table)), "{line}");
                assert!(time < Duration::from_secs(60), "{line} keeps failing");
                time += step.max(time / 4);
            }
            assert_eq!(writers_by_id(sandbox, &table), model);
        }
        sandbox.ok(&format!("verify {table}"));
    });
}

#[test]
fn racing_processes_give_what_they_would_in_the_order_of_the_log() {
    on_disk_and_s3(|sandbox, root| {
        let table = root.join("c").to_string();
        sandbox.write_rows("0.jsonl", &rows(0..30, 0));
        sandbox.ok(&format!("collection add {table} 0.jsonl --key id --index text"));
        let add = |writer: u64| {
            let ids = (0..40).filter(move |id| (id + writer).is_multiple_of(3)).chain([100 + writer]);
            sandbox.write_rows(&format!("{writer}.jsonl"), &rows(ids.clone(), writer));
            let notes = sandbox.both(&format!("collection add {table} {writer}.jsonl")).1;
            (notes.split_whitespace().last().unwrap().parse::<u64>().unwrap(), ids.collect::<Vec<_>>(), Some(writer))
        };
        let delete = |id: u64| {
            let report =
                sandbox.rows(&format!("collection delete {table} --where 'id IN ({id}, {})'", id + 1)).remove(0);
            (report["deleted"] != 0).then(|| (report["version"].as_u64().unwrap(), vec![id, id + 1], None))
        };
        let mut log: Vec<_> = std::thread::scope(|scope| {
            let adders = [1, 4, 7].map(|first| scope.spawn(move || (first..first + 3).map(add).collect::<Vec<_>>()));
            let deleter = scope.spawn(|| [3, 9, 20, 27].into_iter().filter_map(delete).collect());
            scope.spawn(|| {
                ["compact", "vacuum", "compact", "compact"]
                    .map(|action| sandbox.ok(&format!("collection {action} {table}")))
            });
            adders.into_iter().chain([deleter]).flat_map(|thread| thread.join().unwrap()).collect()
        });
        log.sort();
        let mut model: BTreeMap<u64, u64> = (0..30).map(|id| (id, 0)).collect();
        for (_, ids, writer) in log {
            model.retain(|id, _| !ids.contains(id));
            model.extend(ids.iter().filter_map(|&id| Some((id, writer?))));
        }
        assert_eq!(writers_by_id(sandbox, &table), model);
        sandbox.ok(&format!("verify {table}"));
    });
}
