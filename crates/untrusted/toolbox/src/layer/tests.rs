use std::io::Cursor;
use std::os::unix::fs::MetadataExt as _;

use proptest::prelude::*;
use tar::{EntryType, Header};

use super::*;

const TIME: Duration = Duration::new(1_700_000_000, 123_456_789);

fn entry(path: &str, kind: Kind) -> Entry {
    Entry { path: path.into(), kind, modified: TIME }
}

fn folder(path: &str) -> Entry {
    entry(path, Kind::Folder)
}

fn file(path: &str) -> Entry {
    entry(path, Kind::File { bytes: 3, executable: false })
}

fn link(path: &str, target: &str) -> Entry {
    entry(path, Kind::Symlink(target.into()))
}

fn hard_link(path: &str, original: &str) -> Entry {
    entry(path, Kind::HardLink { original: original.into(), executable: false })
}

fn tar_of(entries: &[Entry]) -> Vec<u8> {
    let mut tar = Vec::new();
    for entry in entries {
        tar.extend(entry.headers().unwrap());
        if matches!(entry.kind, Kind::File { .. }) {
            tar.extend([b"abc", padding(3)].concat());
        }
    }
    [&tar[..], &END].concat()
}

fn refusal(tar: &[u8]) -> String {
    check(Cursor::new(tar)).map_or_else(|error| error.to_string(), |()| "accepted".into())
}

fn sound() -> Vec<Entry> {
    vec![
        folder("bin"),
        file("bin/..data"),
        file("bin/a.wh.b"),
        file(&format!("bin/{}", "n".repeat(255))),
        entry("bin/tool", Kind::File { bytes: 3, executable: true }),
        hard_link("again", "bin/..data"),
        link("bin/up", "../again"),
        link("bin/python", "/opt/airlock/tools/bin/python"),
    ]
}

#[test]
fn a_sound_layer_is_unpacked_with_its_times_modes_and_links() {
    let (tar, parent) = (tar_of(&sound()), tempfile::tempdir().unwrap());
    assert_eq!(refusal(&tar), "accepted");
    let (top, stream) = (parent.path().join("layer"), [&tar[..], b"next"].concat());
    let mut rest = &stream[..];
    unpack(&mut rest, &top).unwrap();
    assert_eq!(rest, b"next");

    let about = |path: &str| top.join(path).symlink_metadata().unwrap();
    for path in ["bin", "bin/tool", "bin/up"] {
        assert_eq!(about(path).modified().unwrap(), std::time::UNIX_EPOCH + TIME, "{path}");
    }
    assert_eq!(["bin/tool", "again"].map(|path| about(path).mode() & 0o7777), [0o755, 0o644]);
    assert_eq!(about("again").ino(), about("bin/..data").ino());
    assert_eq!(fs::read(top.join("bin/up")).unwrap(), b"abc");
}

#[test]
fn nothing_is_written_outside_the_layer() {
    let parent = tempfile::tempdir().unwrap();
    let outside = parent.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("secret"), "kept").unwrap();
    let at = |name: &str| outside.join(name).to_str().unwrap().to_owned();
    let cases = [
        (vec![link("a", &at("")), file("a/new")], "not in one of its folders"),
        (vec![file("../outside/new")], "not in one of its folders"),
        (vec![file(&at("new"))], "not in one of its folders"),
        (vec![folder(".."), folder("../outside")], "not allowed"),
        (vec![folder("a"), folder("a/"), file("a//b")], "not allowed"),
        (vec![link("a", &at("secret")), file("a")], "appears twice"),
        (vec![hard_link("a", &at("secret"))], "hard link"),
        (vec![hard_link("a", "../outside/secret")], "hard link"),
        (vec![link("a", &at("secret")), hard_link("b", "a")], "hard link"),
        (vec![folder("a"), link("a/b", "../../outside")], "leads out"),
        (vec![file(".wh.tools")], "not allowed"),
        (vec![folder("a"), file("a/.wh..wh..opq")], "not allowed"),
        (vec![file(&"n".repeat(256))], "too long"),
        ((1..=101).map(|depth| folder(&vec!["a"; depth].join("/"))).collect(), "too long"),
    ];
    for (index, (entries, why)) in cases.iter().enumerate() {
        let tar = tar_of(entries);
        let unpacked = unpack(&tar[..], &parent.path().join(index.to_string()));
        assert!(!outside.join("new").exists(), "a file was written outside the layer");
        assert!(unpacked.is_err() && refusal(&tar).contains(why), "{index}: {}", refusal(&tar));
    }
    assert_eq!(fs::read(outside.join("secret")).unwrap(), b"kept");
}

#[test]
fn only_the_toolbox_s_own_spelling_is_read() {
    let altered = |change: fn(&mut Header)| {
        let mut tar = tar_of(&[entry("a", Kind::Folder)]);
        let block = tar.len() - END.len() - 512..tar.len() - END.len();
        let mut header = Header::from_byte_slice(&tar[block.clone()]).clone();
        change(&mut header);
        header.set_cksum();
        tar[block].copy_from_slice(header.as_bytes());
        refusal(&tar)
    };
    assert_eq!(altered(|_| {}), "accepted");
    let changes: [fn(&mut Header); 7] = [
        |header| header.set_mode(0o4755),
        |header| header.set_mode(0o777),
        |header| header.set_uid(1000),
        |header| header.set_size(512),
        |header| header.set_entry_type(EntryType::Char),
        |header| header.set_entry_type(EntryType::Fifo),
        |header| header.set_path("another").unwrap(),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        assert!(altered(change).contains("would not write"), "{index}");
    }
    let whole = tar_of(&sound());
    assert!(refusal(&[&whole[..], &whole].concat()).contains("follows its end"));
}

#[test]
fn there_is_a_limit_to_the_names_that_are_remembered() {
    let (mut seen, mut deep) = (Seen::default(), String::new());
    for _ in 0..7 {
        deep += &"n".repeat(255);
        seen.admit(&folder(&deep)).unwrap();
        deep += "/";
    }
    let mut names = (0..rules::MAX_ENTRIES).map(|number| file(&format!("{deep}{number}")));
    let error = names.find_map(|entry| seen.admit(&entry).err()).unwrap();
    assert_eq!(error.to_string(), "it has too many files");
}

proptest! {
    #[test]
    fn a_tar_that_is_cut_short_is_refused(cut in any::<prop::sample::Index>()) {
        let tar = tar_of(&sound());
        prop_assert!(check(Cursor::new(&tar[..cut.index(tar.len())])).is_err());
    }

    #[test]
    fn no_change_to_a_header_goes_unnoticed(at in 0usize..512, last: bool, flip in 1u8..) {
        let mut tar = tar_of(&[folder("a")]);
        tar[at + if last { 1024 } else { 0 }] ^= flip;
        prop_assert!(check(Cursor::new(tar)).is_err());
    }
}
