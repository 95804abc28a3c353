//! The file tools on a folder of the test's own. `run` needs a real sandbox, and is tested in one.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

struct Folder {
    root: PathBuf,
    _parent: TempDir,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let parent = TempDir::new().unwrap();
        let root = parent.path().canonicalize().unwrap().join("workspace");
        fs::create_dir(&root).unwrap();
        for (path, content) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), content).unwrap();
        }
        Self { root, _parent: parent }
    }

    #[track_caller]
    fn ok(&self, tool: &str, args: Value) -> String {
        let outcome = call(&self.root, &Tool::parse(tool, &args).unwrap());
        assert!(outcome.ok, "{}", outcome.output);
        outcome.output
    }

    #[track_caller]
    fn refuses(&self, tool: &str, args: Value, expected: &str) {
        let outcome = call(&self.root, &Tool::parse(tool, &args).unwrap());
        assert!(!outcome.ok && outcome.output.contains(expected), "{args}: {outcome:?}");
    }

    #[track_caller]
    fn every_tool_refuses(&self, path: &str, expected: &str) {
        self.refuses("read", json!({"path": path}), expected);
        self.refuses("write", json!({"path": path, "content": ""}), expected);
        self.refuses("edit", json!({"path": path, "old": "a", "new": "b"}), expected);
        self.refuses("search", json!({"path": path, "pattern": "."}), expected);
        self.refuses("list", json!({"path": path}), expected);
    }
}

#[test]
fn paths_stay_inside_the_workspace() {
    let folder = Folder::with(&[("src/a", "inside"), ("../workspace-2/b", "outside")]);
    symlink("../workspace-2", folder.root.join("out")).unwrap();
    symlink("../not-yet", folder.root.join("dangling")).unwrap();
    symlink("loop", folder.root.join("loop")).unwrap();
    symlink("src", folder.root.join("in")).unwrap();
    let outside = folder.root.with_file_name("workspace-2");
    for path in ["../workspace-2/b", "out/b", "dangling", "new/../out", outside.to_str().unwrap()] {
        folder.every_tool_refuses(path, "outside the workspace");
    }
    folder.every_tool_refuses("loop", "loop of symbolic links");
    for path in ["in/a", "src/../src/a", folder.root.join("src/a").to_str().unwrap()] {
        assert_eq!(folder.ok("read", json!({"path": path})), "     1\tinside\n");
    }
    assert_eq!(folder.ok("search", json!({"pattern": "side"})), "src/a:1:inside\n");
}

#[test]
fn protected_files_are_refused_and_their_look_alikes_are_not() {
    let refused = [
        ".git/config",
        "sub/.GIT/x",
        ".env",
        "app/.env.local",
        ".npmrc",
        ".netrc",
        "id_rsa",
        ".cargo/credentials.toml",
        "a.p12",
        "web/node_modules/x/a.js",
        "py/pyvenv.cfg",
        "py/lib/a",
    ];
    let allowed = [
        ".cargo/config.toml",
        ".env.example",
        ".github/a",
        "cert.pem",
        "env.py",
        "id_rsa.pub",
        "venv/notes",
    ];
    let mut files: Vec<_> = refused.iter().chain(&allowed).map(|path| (*path, "marker")).collect();
    files.push(("server.pem", "marker of a PRIVATE KEY"));
    let folder = Folder::with(&files);
    symlink(".env", folder.root.join("plain")).unwrap();
    symlink(".git", folder.root.join("history")).unwrap();
    symlink("env.py", folder.root.join(".pypirc")).unwrap();

    for path in refused.iter().chain(&["server.pem", "plain", "history/config", ".pypirc"]) {
        folder.every_tool_refuses(path, "off limits");
    }
    for path in allowed {
        folder.ok("read", json!({"path": path}));
    }
    let expected: String = allowed.iter().map(|path| format!("{path}:1:marker\n")).collect();
    assert_eq!(folder.ok("search", json!({"pattern": "marker", "glob": "*"})), expected);
}

#[test]
fn only_regular_files_are_opened() {
    let folder = Folder::with(&[("dir/a", "")]);
    mknodat(CWD, folder.root.join("pipe.pem"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    folder.refuses("read", json!({"path": "pipe.pem"}), "not a regular file");
    folder.refuses("write", json!({"path": "pipe.pem", "content": ""}), "not a regular file");
    folder.refuses("read", json!({"path": "dir"}), "Use list");
    folder.refuses("read", json!({"path": "gone"}), "does not exist");
    assert!(folder.ok("search", json!({"pattern": "a"})).starts_with("No matches"));
    assert_eq!(folder.ok("list", json!({"path": ""})), "dir/\npipe.pem (not a regular file)\n");
}

#[test]
fn reading_pages_through_a_file() {
    let many: String = (1..=2001).map(|n| format!("{n}\r\n")).collect();
    let wide = format!("{}\nnext", "é".repeat(50_000));
    let folder = Folder::with(&[("many", &many), ("wide", &wide), ("binary", "a\0"), ("none", "")]);
    assert!(folder.ok("read", json!({"path": "many"})).ends_with("start_line 2001.]"));
    assert_eq!(folder.ok("read", json!({"path": "many", "start_line": 2001})), "  2001\t2001\n");
    let range = folder.ok("read", json!({"path": "many", "start_line": 2, "end_line": 3}));
    assert!(range.starts_with("     2\t2\n     3\t3\n[") && range.ends_with("start_line 4.]"));
    assert!(folder.ok("read", json!({"path": "wide"})).ends_with("é [line cut]\n     2\tnext\n"));
    assert_eq!(folder.ok("read", json!({"path": "none"})), "[none is empty.]");
    folder.refuses("read", json!({"path": "many", "start_line": 2002}), "ends at line 2001");
    folder.refuses("read", json!({"path": "binary"}), "binary file of 2 bytes");
}

#[test]
fn writing_and_editing_keep_modes_and_links() {
    let folder = Folder::with(&[("script", "one")]);
    let script = folder.root.join("script");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("script", folder.root.join("link")).unwrap();
    folder.ok("write", json!({"path": "link", "content": "two two"}));
    folder.ok("edit", json!({"path": "link", "old": "two", "new": "2", "replace_all": true}));
    assert_eq!(fs::read_to_string(&script).unwrap(), "2 2");
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o750);

    folder.ok("write", json!({"path": "a/b/c", "content": "new"}));
    assert_eq!(folder.ok("list", json!({"path": "."})), "a/\nlink -> script\nscript (3 bytes)\n");
}

#[test]
fn search_honours_ignore_files_and_is_capped() {
    let folder = Folder::with(&[
        (".gitignore", "built.rs\n"),
        ("src/built.rs", "hit"),
        ("src/a.rs", "hit\r\n"),
        ("src/a.md", "hit"),
        ("src/binary.rs", "\0hit"),
        ("many", &"x\n".repeat(201)),
    ]);
    let found = folder.ok("search", json!({"pattern": "^hit$", "path": "src", "glob": "*.rs"}));
    assert_eq!(found, "src/a.rs:1:hit\n");
    assert!(folder.ok("search", json!({"pattern": "x"})).contains("many:200:x\n[There are more"));
    folder.refuses("search", json!({"pattern": "f("}), "Escape");
}
