//! Checks `sys` against the header: its text becomes C assertions, which the C compiler judges.

mod support;

use std::{collections::BTreeSet, process::Command};
use support::{compile_c, run};

const SYS: &str = include_str!("../src/sys.rs");

/// Splits at the separators that are outside all brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut previous) = (0, ' ');
    let is_break = |c| {
        depth += i32::from("([{<".contains(c));
        depth -= i32::from(")]}".contains(c) || (c == '>' && previous != '-'));
        previous = c;
        depth == 0 && c == separator
    };
    text.split(is_break).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// For `(name: Type, ...) -> Type`.
fn c_function(signature: &str) -> String {
    let (parameters, result) = signature[1..].rsplit_once(')').unwrap();
    let types = split(parameters, ',').into_iter().map(|p| c_type(p.split_once(':').unwrap().1));
    let list = types.reduce(|a, b| a + ", " + &b).unwrap_or_else(|| "void".into());
    format!("__typeof__({} ({list}))", c_type(result.split_once("->").map_or("c_void", |r| r.1)))
}

fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if let Some(target) = rust.strip_prefix("*mut ") {
        format!("__typeof__({} *)", c_type(target))
    } else if let Some(target) = rust.strip_prefix("*const ") {
        format!("__typeof__(const {} *)", c_type(target))
    } else if let Some(inner) = rust.strip_prefix("Option<") {
        let function = inner.trim_end_matches(['>', ',', ' ']).trim();
        c_function(function.strip_prefix("unsafe extern \"C\" fn").unwrap()) + " *"
    } else if let Some((item, length)) = rust.strip_prefix('[').and_then(|r| r.split_once(';')) {
        format!("__typeof__({}[{length})", c_type(item))
    } else if rust.ends_with("_fn") {
        format!("{rust} *")
    } else {
        match rust {
            "usize" => "size_t",
            "u64" => "uint64_t",
            "u32" => "uint32_t",
            "c_uint" => "unsigned",
            "ucp_context" => "struct ucp_context",
            _ => rust.trim_start_matches("c_"),
        }
        .into()
    }
}

/// A C program that compiles only if `sys` agrees with the header.
fn assertions(sys: &str) -> String {
    let lines = sys.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let text = lines.collect::<Vec<_>>().join(" ");
    let mut c = String::from(
        "#define HOLDS(...) _Static_assert(__VA_ARGS__, #__VA_ARGS__);
         #define SAME(a, b) HOLDS(__builtin_types_compatible_p(__typeof__(a), b))
         int main(void) {}\n",
    );
    let after = |keyword| text.split(keyword).skip(1);
    let mut add = |line: String| c += &(line + "\n");
    for item in after("pub const ") {
        let (name, rest) = item.split_once(':').unwrap();
        let value = rest.split(['=', ';']).nth(1).unwrap().replace("u64::MAX", "UINT64_MAX");
        add(format!("HOLDS({name} == ({value}))"));
    }
    for item in after("pub type ") {
        let (name, definition) = split(item, ';')[0].split_once(" =").unwrap();
        add(format!("SAME({}, {})", c_type(name), c_type(definition)));
    }
    for item in after("pub fn ") {
        let (name, signature) = split(item, ';')[0].split_at(item.find('(').unwrap());
        add(format!("SAME({name}, {})", c_function(signature)));
    }
    assert_eq!(after("pub struct ").count(), after("#[repr(C)]").count());
    for item in after("pub struct ").filter(|item| !item.contains("([u8; 0])")) {
        // A repr(C) struct has the layout of a C struct with the same fields in the same order.
        let (name, body) = item.split_once('}').unwrap().0.split_once(" {").unwrap();
        let fields = split(body, ',').into_iter().map(|f| f["pub ".len()..].split_once(':'));
        let fields: Vec<_> = fields.map(|f| f.map(|(f, t)| (f, c_type(t))).unwrap()).collect();
        let members = fields.iter().fold(String::new(), |all, (f, t)| all + t + " " + f + ";");
        add(format!("struct {name} {{{members}}}; HOLDS(sizeof({name}) == sizeof(struct {name}))"));
        for (field, its_type) in fields {
            add(format!("SAME((({name} *)0)->{field}, {its_type})"));
            add(format!("HOLDS(offsetof({name}, {field}) == offsetof(struct {name}, {field}))"));
        }
    }
    c
}

fn through_bindgen() -> String {
    let directory = run(Command::new("pkg-config").args(["--variable=includedir", "rmaheap"]));
    let header = format!("{}/rmaheap.h", directory.trim());
    run(Command::new("bindgen").args([&header, "--no-prepend-enum-name"]))
}

#[test]
fn layouts_constants_and_signatures_match_the_header() {
    compile_c("sys", &assertions(SYS)).unwrap_or_else(|errors| panic!("{errors}"));
}

#[test]
fn each_kind_of_mismatch_is_caught() {
    for (right, wrong) in [
        ("RMH_ZERO: c_uint = 1 << 17", "RMH_ZERO: c_uint = 1 << 16"),
        ("keep_bytes: usize", "keep_bytes: u32"),
        ("pub start_threads: usize,", ""),
        ("local_key: u64,\n    pub remote_key", "remote_key: u64,\n    pub local_key"),
        ("candidate: *const", "candidate: *mut"),
    ] {
        let errors = compile_c("wrong", &assertions(&SYS.replace(right, wrong))).expect_err(right);
        assert!(errors.contains("assertion failed"), "{errors}");
    }
}

#[test]
fn nothing_in_the_header_is_missing() {
    let names = |text: &str| -> BTreeSet<String> {
        let items = ["pub fn rmh_", "pub const RMH_", "pub type rmh_", "pub struct rmh_"];
        let rests = items.iter().flat_map(|item| text.split(item).skip(1));
        let names = rests.map(|rest| rest.split(['(', ':', ' ']).next().unwrap());
        names.map(|name| name.trim_end_matches("_t").into()).collect()
    };
    assert_eq!(names(SYS), names(&through_bindgen()));
}

#[test]
fn bindgen_sees_the_constants_of_64_bits() {
    let bindings = through_bindgen();
    for name in ["RMH_KEEP", "RMH_FOREVER", "RMH_ALL_REGISTRATIONS"] {
        assert!(bindings.contains(&format!("pub const {name}: u64 = {};", u64::MAX)), "{name}");
    }
}

#[test]
fn the_crate_has_the_version_of_the_header() {
    use rmaheap::sys::*;
    let version = format!("{RMH_VERSION_MAJOR}.{RMH_VERSION_MINOR}.{RMH_VERSION_PATCH}");
    assert_eq!(version, env!("CARGO_PKG_VERSION"));
}
