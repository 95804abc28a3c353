//! Plans a repository's environment from its pins, manifests and lock files. Nothing here does I/O:
//! a [`Plan`] lists steps, and the runner or `airlock image build` runs them.
//!
//! Each language is a module with one function, which reads a [`Tree`] and adds to a draft of the
//! plan. The steps are shell recipes that lie beside it.

mod context;
mod discovered;
mod draft;
mod paths;
mod plan;
mod record;
mod report;
mod toolchain;
mod tree;

use context::Context;
pub use context::Settings;
pub use discovered::Discovered;
use draft::Draft;
pub use plan::{Command, Fetch, Formatter, Language, Offline, Plan, Project, Step};
pub use record::Record;
pub use report::Report;
pub use tree::Tree;

/// Where a sandbox sees the layer of toolchains.
pub const TOOLS: &str = "/opt/airlock/tools";
/// Where a sandbox sees the layer of dependencies.
pub const DEPS: &str = "/opt/airlock/deps";
/// Where a sandbox sees the layer that was made from the source.
pub const WARM: &str = "/opt/airlock/warm";
/// Each sandbox's own writable part of the environment, such as Cargo's target folder.
pub const STATE: &str = "/tmp/airlock";

const LANGUAGES: &[fn(&Context, &mut Draft)] = &[];

/// What is wrong with the repository's files ends up in [`Plan::problems`].
pub fn plan(tree: &Tree, settings: &Settings, discovered: &Discovered) -> Plan {
    draft(&Context::new(tree, settings, discovered)).finish(settings)
}

/// The files that [`plan`] reads and whose content `tree` lacks. They can name more files, so ask
/// until the answer is empty.
pub fn wanted(tree: &Tree, settings: &Settings) -> Vec<String> {
    let discovered = Discovered::default();
    let context = Context::new(tree, settings, &discovered);
    draft(&context);
    context.tree.into_missed()
}

fn draft(context: &Context) -> Draft {
    let mut draft = Draft::default();
    for language in LANGUAGES {
        language(context, &mut draft);
    }
    for path in context.tree.unreadable() {
        draft.problems.push(format!("{path} is too large or withheld, and was not read."));
    }
    draft
}
