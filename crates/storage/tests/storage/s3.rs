use tatami_storage::Location;

use crate::s3_folder;

fn at(url: &str, endpoint: &str, more: &[(&str, &str)]) -> Location {
    let variables = [("AWS_ENDPOINT_URL", endpoint)].into_iter().chain(more.iter().copied());
    Location::parse_with(url, variables.map(|(name, value)| (name.to_owned(), value.to_owned()))).unwrap()
}

#[test]
fn a_public_bucket_needs_no_keys_and_a_wrong_key_is_refused() {
    let Some(folder) = s3_folder() else { return };
    let (url, endpoint) = (format!("s3://public/{}", folder.name()), std::env::var("AWS_ENDPOINT_URL").unwrap());
    Location::parse(&url).unwrap().write(b"open", false).unwrap();
    assert_eq!(at(&url, &endpoint, &[("AWS_NO_SIGN_REQUEST", "1")]).read().unwrap(), "open");
    let wrong = at(&url, &endpoint, &[("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "wrong")]);
    assert!(wrong.read().unwrap_err().message().contains("SignatureDoesNotMatch"));
}

#[test]
fn reads_work_inside_a_runtime() {
    let Some(folder) = s3_folder() else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let read = runtime.block_on(async { folder.join("a").write(b"inside", false)?.location.read() });
    assert_eq!(read.unwrap(), "inside");
}

#[test]
fn a_forked_child_reads_what_its_parent_opened() {
    let Some(folder) = s3_folder() else { return };
    if crate::disk::is_alone("s3::a_forked_child_reads_what_its_parent_opened") {
        let object = folder.join("a").write(b"forked", false).unwrap().open().unwrap();
        let mut status = -1;
        // SAFETY: no other test runs in this process, and the child leaves without unwinding into the harness.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(i32::from(!object.read_range(0..4).is_ok_and(|bytes| bytes == "fork"))),
                child => libc::waitpid(child, &raw mut status, 0),
            };
        }
        assert_eq!((status, object.read_range(4..6).unwrap()), (0, "ed".into()));
    }
}

#[test]
fn a_small_block_is_fetched_once() {
    let Some(folder) = s3_folder() else { return };
    let mut output = folder.join("a").create(false).unwrap();
    let block = output.write_block(b"kept").unwrap();
    let object = output.commit().unwrap().open().unwrap();
    assert_eq!([(); 2].map(|()| object.read_block(block).unwrap()), ["kept"; 2]);
    assert_eq!(object.io().reads, 1);
}

#[test]
fn a_small_file_is_fetched_once_however_often_it_is_opened() {
    let entry = Location::in_memory("small").seemingly_remote().write(b"small", false).unwrap();
    let reads = [0..2, 2..5].map(|range| {
        let object = entry.open().unwrap();
        (object.read_range(range).unwrap(), object.io().reads)
    });
    assert_eq!(reads, [("sm".into(), 1), ("all".into(), 0)]);
}

#[test]
fn a_listing_goes_on_past_its_first_page() {
    let Some(folder) = s3_folder() else { return };
    let files: Vec<_> = (0..1001).map(|number| folder.join(&format!("{number:04}"))).collect();
    folder.io_resources(&Default::default()).map(&files, |file| file.write(b"", false)).unwrap();
    assert_eq!(folder.list().unwrap().into_iter().map(|entry| entry.location).collect::<Vec<_>>(), files);
    folder.store().delete(&files).unwrap();
    assert_eq!(folder.list().unwrap(), []);
}
