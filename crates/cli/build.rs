//! Has the linker pack relocations, which takes 6 MB off the program and its loading. The Python extension shares this.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

fn main() {
    println!("cargo::rerun-if-changed=../cli/build.rs");
    let is_plain_native_build = env::var("HOST") == env::var("TARGET") && env::var_os("RUSTC_LINKER").is_none();
    if env::var("PROFILE").is_ok_and(|profile| profile == "release")
        && is_plain_native_build
        && can_pack() == Some(true)
    {
        println!("cargo::rustc-link-arg={PACK_RELOCATIONS}");
    }
}

/// Whether a program that is linked so also runs. It needs glibc 2.36 or a recent musl, which a linker does not check.
fn can_pack() -> Option<bool> {
    let program = PathBuf::from(env::var_os("OUT_DIR")?).join("probe");
    let source = program.with_extension("rs");
    fs::write(&source, "fn main() { println!() }").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(format!("-Clink-arg={PACK_RELOCATIONS}")).arg("-o").arg(&program).arg(&source);
    Some(rustc.output().ok()?.status.success() && Command::new(program).output().ok()?.status.success())
}
