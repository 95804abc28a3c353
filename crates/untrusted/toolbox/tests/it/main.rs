//! The built binary, outside a sandbox. `airlock-sandbox` tests it inside real ones.
#![allow(clippy::unwrap_used)]

use std::process::{Command, Stdio};

const TOOLBOX: &str = env!("CARGO_BIN_EXE_airlock-toolbox");

/// Whether a 64-bit little-endian ELF file has a program header that names a dynamic loader.
fn has_interpreter(path: impl AsRef<std::path::Path>) -> bool {
    const PT_INTERP: usize = 3;
    let elf = std::fs::read(path).unwrap();
    assert!(elf.starts_with(b"\x7fELF\x02\x01"));
    let number = |at: usize, size| elf[at..at + size].iter().rfold(0, |n, &b| n << 8 | b as usize);
    let (table, size, count) = (number(0x20, 8), number(0x36, 2), number(0x38, 2));
    (0..count).any(|index| number(table + index * size, 4) == PT_INTERP)
}

#[test]
fn it_needs_no_dynamic_loader() {
    assert!(!has_interpreter(TOOLBOX));
    assert!(has_interpreter("/usr/bin/env"), "the control is a dynamic program");
}

#[test]
fn it_refuses_to_run_outside_a_sandbox() {
    let args = ["--deadline-seconds", "5"];
    let output = Command::new(TOOLBOX).args(args).stdin(Stdio::null()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("only runs as process 1"));
}
