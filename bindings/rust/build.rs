//! Finds the C library through pkg-config, and refuses one that is older than this crate.

use std::{env, process::Command};

fn main() {
    for suffix in ["", "_PATH", "_LIBDIR", "_SYSROOT_DIR"] {
        println!("cargo:rerun-if-env-changed=PKG_CONFIG{suffix}");
    }
    let program = env::var("PKG_CONFIG").unwrap_or_else(|_| "pkg-config".into());
    let module = concat!("rmaheap >= ", env!("CARGO_PKG_VERSION"));
    let answer = Command::new(&program)
        .args(["--print-errors", "--variable=libdir", module])
        .output()
        .unwrap_or_else(|cause| panic!("cannot run {program} ({cause}): install pkg-config"));
    assert!(
        answer.status.success(),
        "cannot find {module}: install it, or name its pkgconfig directory in PKG_CONFIG_PATH\n{}",
        String::from_utf8_lossy(&answer.stderr)
    );
    let directory = String::from_utf8_lossy(&answer.stdout).trim().replace("\\ ", " ");
    println!("cargo:rustc-link-search=native={directory}");
    println!("cargo:rustc-link-lib=rmaheap");
}
