use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use tatami_runtime::ErrorKind;
use tatami_storage::{Location, discard_unfinished};

/// Whether we are in a process of our own with 64 descriptors. If not, runs `test` in one.
pub fn is_alone(test: &str) -> bool {
    if std::env::var_os("TATAMI_TEST_ALONE").is_some() {
        return true;
    }
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 64; exec \"$0\" --exact \"$1\""]).arg(std::env::current_exe().unwrap()).arg(test);
    let report = String::from_utf8(command.env("TATAMI_TEST_ALONE", "1").output().unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
    false
}

#[test]
fn more_files_than_descriptors_stay_readable() {
    if is_alone("disk::more_files_than_descriptors_stay_readable") {
        let folder = tempfile::tempdir().unwrap();
        let open = |number: usize| {
            let path = folder.path().join(number.to_string());
            fs::write(&path, number.to_string()).unwrap();
            Location::from(path.as_path()).open().unwrap()
        };
        let objects: Vec<_> = (0..500).map(open).collect();
        for (number, object) in objects.iter().enumerate() {
            assert_eq!(object.read_tail(9).unwrap(), number.to_string());
        }
    }
}

#[test]
fn an_interrupted_process_leaves_nothing() {
    if is_alone("disk::an_interrupted_process_leaves_nothing") {
        let folder = tempfile::tempdir().unwrap();
        let folder = Location::from(folder.path());
        let output = folder.join("out").create(false).unwrap();
        discard_unfinished();
        assert!(output.commit().is_err());
        assert_eq!(folder.list().unwrap(), []);
    }
}

#[test]
fn a_file_cut_short_under_a_reader_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, [1; 100]).unwrap();
    let object = Location::from(file.path()).open().unwrap();
    fs::write(&file, [2; 50]).unwrap();
    for range in [0..10, 60..70] {
        assert!(object.read_range(range).unwrap_err().message().ends_with("changed while it was being read"));
    }
}

#[test]
fn replacing_keeps_links_and_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("file[1]"), folder.path().join("link"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    let [by_name, by_link] = [&file, &link].map(|path| Location::from(path.as_path()));
    by_link.write(b"new", true).unwrap();
    assert!(by_link.same_file(&by_name) && !by_name.is_glob());
    assert_eq!((by_name.read().unwrap(), file.metadata().unwrap().permissions().mode() & 0o777), ("new".into(), 0o600));
    assert_eq!(Location::from(folder.path()).create(true).err().unwrap().kind(), ErrorKind::Usage);
}

#[test]
fn parents_end_at_the_top() {
    let ancestors = |text| {
        let all = std::iter::successors(Some(Location::parse(text).unwrap()), Location::parent);
        all.map(|location| location.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(ancestors("a//b/"), ["a/b", "a", "."]);
    assert_eq!(ancestors("file:///a/b"), ["/a/b", "/a", "/"]);
}

#[test]
fn a_broken_link_is_not_passed_over_and_a_circular_one_is() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("gone", folder.path().join("a.csv")).unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("here")).unwrap();
    let folder = Location::from(folder.path());
    let listed = folder.list().unwrap();
    assert_eq!(listed.iter().map(|entry| entry.location.name()).collect::<Vec<_>>(), ["a.csv"]);
    assert!(listed[0].open().is_err() && folder.join("b*").glob().unwrap().is_empty());
}

#[test]
fn names_that_are_no_text_stay_apart() {
    use std::os::unix::ffi::OsStrExt;
    let name = |bytes| Location::from(std::path::Path::new(std::ffi::OsStr::from_bytes(bytes))).canonical();
    assert_eq!([name(b"/\xE4"), name(b"/\xF6")], ["/\\xe4", "/\\xf6"]);
}

/// Makes this thread's calls fail as they do on s3fs: a rename with flags is invalid, and a link is not permitted.
#[cfg(target_os = "linux")]
fn imitate_a_bucket_mount() {
    let step = |code: u32, skip: u8, k: u32| libc::sock_filter { code: code as u16, jt: 0, jf: skip, k };
    let fail = |call: libc::c_long, error: i32| {
        [
            step(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32),
            step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | error.cast_unsigned()),
        ]
    };
    let mut filter = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    filter.extend(fail(libc::SYS_renameat2, libc::EINVAL));
    filter.extend(fail(libc::SYS_linkat, libc::EPERM));
    filter.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program outlives the calls, which bind only this thread.
    let statuses = unsafe {
        [
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64),
            libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program),
        ]
    };
    assert_eq!(statuses, [0, 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_mount_with_no_exclusive_rename_takes_files_but_no_commits() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Location::from(scratch.path());
    folder.check_commits().unwrap();
    let on_the_mount = move || {
        imitate_a_bucket_mount();
        let file = folder.join("a");
        let late = file.create(false).unwrap();
        file.write(b"first", false).unwrap();
        assert_eq!(late.commit().unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!(file.read().unwrap(), "first");
        assert!(folder.join("new").check_commits().unwrap_err().message().contains("neither RENAME_NOREPLACE nor"));
        assert_eq!(folder.list().unwrap().len(), 1);
    };
    std::thread::spawn(on_the_mount).join().unwrap();
}
