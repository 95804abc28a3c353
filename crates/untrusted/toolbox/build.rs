//! Links the binary statically, so that it runs in any image whatever its libc, with no flag or
//! second target for the person who builds it.
//!
//! rustc asks the linker for the shared C libraries by name. A folder early in the search path
//! answers each name with a linker script that points at the static archive.

use std::path::PathBuf;
use std::{env, fs, io};

const SHADOWS: [(&str, &str); 7] = [
    ("c", "-l:libc.a -l:libgcc.a -l:libgcc_eh.a"),
    ("gcc_s", "-l:libgcc_eh.a -l:libgcc.a"),
    ("dl", "-l:libdl.a"),
    ("m", "-l:libm.a"),
    ("pthread", "-l:libpthread.a"),
    ("rt", "-l:librt.a"),
    ("util", "-l:libutil.a"),
];

const SPAWN_IN_FOLDER: &str = "posix_spawn_file_actions_addchdir_np";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let var = |name| env::var(name).unwrap_or_default();
    let already_static = var("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if var("CARGO_CFG_TARGET_ENV") != "gnu" || already_static {
        return Ok(());
    }
    let folder = PathBuf::from(var("OUT_DIR"));
    for (name, archives) in SHADOWS {
        fs::write(folder.join(format!("lib{name}.so")), format!("GROUP({archives})\n"))?;
    }
    println!("cargo::rustc-link-arg-bin=airlock-toolbox=-L{}", folder.display());
    println!("cargo::rustc-link-arg-bin=airlock-toolbox=-static-pie");
    // The standard library refers to this only weakly. Without it, each command costs a full fork.
    println!("cargo::rustc-link-arg-bin=airlock-toolbox=-Wl,-u,{SPAWN_IN_FOLDER}");
    Ok(())
}
