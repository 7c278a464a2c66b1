//! Has the linker make a smaller program, where it can. The Python extension shares this.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Packing relocations takes 6 MB off the program and its loading. It needs glibc 2.36 or a recent musl, which a linker does
/// not check.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";
/// Generic code gives many functions with the same instructions. Not every linker can keep just one of each.
const FOLD_IDENTICAL_CODE: &str = "-Wl,--icf=all";

fn main() {
    println!("cargo::rerun-if-changed=../cli/build.rs");
    let is_plain_native_build = env::var("HOST") == env::var("TARGET") && env::var_os("RUSTC_LINKER").is_none();
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") && is_plain_native_build {
        for flag in [PACK_RELOCATIONS, FOLD_IDENTICAL_CODE].into_iter().filter(|flag| works(flag) == Some(true)) {
            println!("cargo::rustc-link-arg={flag}");
        }
    }
}

/// Whether a program that is linked with `flag` also runs.
fn works(flag: &str) -> Option<bool> {
    let program = PathBuf::from(env::var_os("OUT_DIR")?).join("probe");
    let source = program.with_extension("rs");
    fs::write(&source, "fn main() { println!() }").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(format!("-Clink-arg={flag}")).arg("-o").arg(&program).arg(&source);
    Some(rustc.output().ok()?.status.success() && Command::new(program).output().ok()?.status.success())
}
