//! Condenses a command's output for whoever reads it, without losing a failure.

mod excerpt;
mod noise;
mod spool;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use airlock_toolbox::OUTPUTS;
use airlock_toolbox::arguments::Run;

pub(super) use self::noise::tidy;
pub(super) use self::spool::Spool;
use super::BUDGET;

/// A model sees output of up to this size whole. To cut less would not be worth a second call.
const WHOLE_BYTES: usize = 20 << 10;
const EXCERPT_BYTES: usize = 12 << 10;
/// `/tmp` counts against the sandbox's memory.
const MAX_KEPT_BYTES: usize = 32 << 20;
const MAX_KEPT_FILES: usize = 200;

const PRINT_FILES: [&str; 13] =
    ["awk", "cat", "cut", "diff", "egrep", "grep", "head", "jq", "nl", "rg", "sed", "tac", "tail"];
const GIT_PRINTS_FILES: [&str; 6] = ["blame", "cat-file", "diff", "grep", "log", "show"];

pub(super) fn show(output: &[u8], call: &Run) -> String {
    let whole = String::from_utf8_lossy(output);
    let is_verbatim = prints_files(&call.argv);
    let tidied = if is_verbatim { whole.to_string() } else { tidy(&whole) };
    let shown = match tidied.len() {
        length if call.brief && !is_verbatim && length > WHOLE_BYTES => {
            excerpt::of(&tidied, EXCERPT_BYTES)
        }
        length if length > BUDGET => excerpt::of(&tidied, BUDGET),
        _ => tidied,
    };
    if !call.brief || shown == whole {
        return shown;
    }
    let gap = if shown.is_empty() || shown.ends_with('\n') { "" } else { "\n" };
    match keep(output) {
        Ok(path) => format!("{shown}{gap}[This output is condensed. All of it is in {path}]"),
        Err(error) => format!("{shown}{gap}[This output is condensed, and was not kept: {error}]"),
    }
}

/// Whether the output is likely to be a file's own text, which a model may copy back and so must
/// see as it is. In a shell line, the first command of each pipeline tells.
fn prints_files(argv: &[String]) -> bool {
    let prints = |words: &[&str]| match words {
        ["git", rest @ ..] => rest.iter().take(3).any(|word| GIT_PRINTS_FILES.contains(word)),
        ["find" | "xargs", rest @ ..] => rest.iter().any(|word| PRINT_FILES.contains(word)),
        // `cat > file` prints nothing.
        ["cat", rest @ ..] => !rest.iter().any(|word| word.starts_with('>')),
        // Nor does `sed -i`.
        ["sed", rest @ ..] => !rest.iter().any(|word| word.starts_with("-i")),
        [program, ..] => PRINT_FILES.contains(program),
        [] => false,
    };
    match &argv.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sh" | "bash" | "dash", args @ ..] => {
            let pipelines = args.iter().flat_map(|line| line.split(['\n', ';', '(']));
            pipelines.flat_map(|list| list.split("&&")).any(|pipeline| {
                let words = pipeline.split('|').next().unwrap_or_default().split_whitespace();
                let is_keyword = |word: &&str| matches!(*word, "do" | "then" | "else" | "{");
                prints(&words.skip_while(is_keyword).collect::<Vec<_>>())
            })
        }
        words => prints(words),
    }
}

/// Stores `output` under a new name. The oldest files make room.
fn keep(output: &[u8]) -> io::Result<String> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    static KEPT: Mutex<VecDeque<(String, usize)>> = Mutex::new(VecDeque::new());

    let path = format!("{OUTPUTS}/{}.log", NEXT.fetch_add(1, Ordering::Relaxed));
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.push_back((path.clone(), output.len()));
    while kept.len() > MAX_KEPT_FILES
        || kept.iter().map(|(_, size)| size).sum::<usize>() > MAX_KEPT_BYTES
    {
        _ = kept.pop_front().map(|(oldest, _)| fs::remove_file(oldest));
    }
    fs::create_dir_all(OUTPUTS)?;
    // Only a new file: a command may have left a named pipe there.
    let written = File::create_new(&path)?.write_all(output);
    written.inspect_err(|_| _ = fs::remove_file(&path))?;
    Ok(path)
}
