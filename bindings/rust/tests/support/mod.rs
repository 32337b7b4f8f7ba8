//! Runs programs, and builds C ones against the library that pkg-config finds.

use std::{fs, path::PathBuf, process::Command};

/// Returns the output of a command that must succeed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the program, or the compiler's errors.
pub fn compile_c(name: &str, source: &str) -> Result<PathBuf, String> {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let file = program.with_extension("c");
    fs::write(&file, format!("#include <rmaheap.h>\n{source}")).unwrap();
    let flags = run(Command::new("pkg-config").args(["--cflags", "--libs", "rmaheap"]));
    let mut compiler = Command::new("cc");
    compiler.args(["-O2", "-fno-plt", "-o"]).arg(&program).arg(file).args(flags.split_whitespace());
    let output = compiler.output().unwrap();
    if output.status.success() {
        return Ok(program);
    }
    Err(String::from_utf8_lossy(&output.stderr).into())
}
