//! Too many requests, slow ones, slow clients, and stopping.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, RwLock};
use std::time::Duration;

use tatami::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use tatami::{Compression, Dataset, Location, Resources, WriterOptions};
use tatami_server::{MAX_RESPONSE_BYTES, Options};
use tatami_storage::Call;

use crate::harness::{Reply, Running, eventually, indexed, pages, patient, write};

const ROW_BYTES: usize = 1 << 20;
const ROWS: usize = MAX_RESPONSE_BYTES / ROW_BYTES + 2;

static LARGE_ROWS: LazyLock<RecordBatch> = LazyLock::new(|| {
    let texts = (0..ROWS).map(|row| format!("{row:03} ") + &"abc ".repeat(ROW_BYTES / 4 - 1));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ROWS as i64));
    RecordBatch::try_from_iter([("id", ids), ("text", Arc::new(StringArray::from_iter_values(texts)))]).unwrap()
});

fn large(options: Options) -> Running {
    let layout = WriterOptions::default().compression(Compression::Fast).blob("text").row_group_rows(1);
    Running::of_batch(layout, &LARGE_ROWS, Options { max_k: ROWS, ..options })
}

/// A disk whose reads are counted, and wait while `gate` is locked for writing.
#[derive(Default)]
struct Disk {
    gate: RwLock<()>,
    reads: AtomicUsize,
}

/// A request that reads each of twenty row groups.
const SCAN: &str = "/rows?where=body LIKE '%25durable%25'&columns=id";

fn on_slow_disk(options: Options) -> (Running, Arc<Disk>) {
    let (folder, disk) = (tempfile::tempdir().unwrap(), Arc::<Disk>::default());
    let (path, watched) = (folder.path().join("pages.tatami"), disk.clone());
    // The last group lies in the tail that opening reads, so the file must be longer than that.
    write(&path, indexed().row_group_rows(1000), &pages(0..20_000));
    let source = Location::from(path.as_path()).intercept(move |call, _| {
        if call == Call::Read {
            watched.reads.fetch_add(1, SeqCst);
            drop(watched.gate.read());
        }
        None
    });
    (Running::of(folder, &source, options), disk)
}

fn await_figure(server: &Running, name: &str, value: u64) {
    eventually(&format!("{name} is {value}"), || server.ok("/stats")[name] == value);
}

#[test]
fn an_answer_past_the_size_limit_is_refused_whole() {
    let reply = large(patient()).get(&format!("/rows?k={ROWS}"));
    assert!(reply.status == 400 && reply.body.contains("larger than"), "{:.200}", reply.body);
}

#[test]
fn a_client_that_is_slow_to_ask_or_to_read_is_dropped_and_holds_no_place() {
    let server = large(Options { max_in_flight: 1, client_timeout: Duration::from_secs(1), ..patient() });
    let (mut silent, mut halting) = (server.connect(), server.connect());
    halting.write_all(b"GET /rows HTTP/1.1\r\nHo").unwrap();
    let mut unread = server.send("/rows?k=20", &[]);
    unread.peek(&mut [0]).unwrap();
    assert_eq!(server.ids("/rows?k=1&columns=id"), [0]);
    await_figure(&server, "connections", 1);
    let received = |stream: &mut TcpStream| stream.read_to_end(&mut Vec::new()).unwrap_or(0);
    assert_eq!((received(&mut silent), received(&mut halting)), (0, 0));
    assert!(received(&mut unread) < 20 * ROW_BYTES);
}

#[test]
fn prefix_queries_that_overfill_the_memory_take_turns_or_are_refused() {
    const ROWS: usize = 20_000;
    // Every row has a word under each of 256 prefixes.
    let words = |row: usize| (0..256).map(|prefix| format!("{prefix:02x}{} ", row % 2)).collect::<String>();
    let texts: ArrayRef = Arc::new(StringArray::from_iter_values((0..ROWS).map(words)));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("words.tatami");
    let layout = WriterOptions::default().compression(Compression::Fast).index("text", 1.0);
    write(&path, layout, &RecordBatch::try_from_iter([("text", texts)]).unwrap());
    let resources = Resources { threads: 1, memory: 16 << 20, ..Resources::default() };
    let server =
        Running::of_dataset(folder, Dataset::open(&path.as_path().into(), None, &resources).unwrap(), patient());

    let prefixes = |count: usize| (0..count).map(|prefix| format!("{prefix:02x}* ")).collect::<String>();
    let heavy = format!("/search?q={}&count=true&columns=_row", prefixes(32));
    for stream in [(); 6].map(|()| server.send(&heavy, &[])) {
        assert_eq!(Reply::read(stream).json()["total"], ROWS);
    }
    let refused = server.get(&format!("/search?q={}", prefixes(256)));
    assert!(refused.status == 400 && refused.body.contains("memory"), "{:.200}", refused.body);
}

#[test]
fn half_sent_requests_are_dropped_to_fit_the_memory() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pages.tatami");
    write(&path, indexed(), &pages(0..10));
    let resources = Resources { threads: 1, memory: 16 << 20, ..Resources::default() };
    let server =
        Running::of_dataset(folder, Dataset::open(&path.as_path().into(), None, &resources).unwrap(), patient());
    let half = format!("GET /rows?_={}", "a".repeat(30_000));
    let send_half = |_| {
        let mut stream = server.connect();
        stream.write_all(half.as_bytes()).unwrap();
        stream
    };
    let _halting: Vec<_> = (0..60).map(send_half).collect();
    eventually("most are closed", || server.ok("/stats")["connections"].as_u64() < Some(20));
    assert_eq!(server.ids(&format!("/rows?k=1&_={}", "a".repeat(30_000))), [0]);
}

#[test]
fn requests_past_the_limit_are_shed_while_health_answers() {
    let (server, disk) = on_slow_disk(Options { max_in_flight: 2, ..patient() });
    let closed = disk.gate.write().unwrap();
    let admitted = [server.send(SCAN, &[]), server.send(SCAN, &[])];
    await_figure(&server, "in_flight", 2);
    let shed = server.get("/search?q=log");
    assert!(shed.status == 503 && shed.head.contains("retry-after: 1"), "{}", shed.head);
    assert_eq!(server.get("/healthz").status, 200);
    drop(closed);
    assert_eq!(admitted.map(|stream| Reply::read(stream).status), [200, 200]);
    assert_eq!(server.ids("/search?q=durable"), [7]);
}

/// Lets the stalled read end, and checks that its request does not go on to the other groups.
fn assert_work_stops(server: &Running, disk: &Disk, closed: impl Sized) {
    let before = disk.reads.load(SeqCst);
    assert_eq!(server.ok("/stats")["in_flight"], 1, "a request holds its place until its work has stopped");
    drop(closed);
    await_figure(server, "in_flight", 0);
    assert!(disk.reads.load(SeqCst) - before < 10, "{} more reads", disk.reads.load(SeqCst) - before);
}

#[test]
fn at_the_timeout_the_answer_is_504_and_the_work_stops() {
    let (server, disk) = on_slow_disk(Options { timeout: Duration::from_millis(500), ..patient() });
    let closed = disk.gate.write().unwrap();
    let reply = server.get(SCAN);
    assert_eq!((reply.status, reply.json().get("results")), (504, None));
    assert_work_stops(&server, &disk, closed);
}

#[test]
fn work_stops_when_its_client_hangs_up() {
    let (server, disk) = on_slow_disk(patient());
    let (closed, before) = (disk.gate.write().unwrap(), disk.reads.load(SeqCst));
    let stream = server.send(SCAN, &[]);
    eventually("it reads", || disk.reads.load(SeqCst) > before);
    drop(stream);
    await_figure(&server, "connections", 1);
    assert_work_stops(&server, &disk, closed);
}

#[test]
fn stopping_finishes_the_requests_in_flight() {
    let (server, disk) = on_slow_disk(patient());
    let closed = disk.gate.write().unwrap();
    let (stream, mut idle) = (server.send(SCAN, &[]), server.connect());
    await_figure(&server, "in_flight", 1);
    server.stopper.stop();
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    drop(closed);
    assert_eq!(Reply::read(stream).json()["results"], serde_json::json!([{"id": 7}]));
}
