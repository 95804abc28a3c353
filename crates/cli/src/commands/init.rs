//! `airlock init`: from an empty folder to one that Airlock can run from.

mod arguments;
mod draft;
mod keys;
mod settings;

use airlock_domain::{Person, RepoId, UserId};
use anyhow::Context as _;
use serde_json::json;

pub(crate) use self::arguments::Arguments;
use self::arguments::Named;
use self::draft::Draft;
use crate::context::Context;
use crate::exit::{Failure, OrBadInput as _, Outcome, Status};

pub(super) fn run(arguments: &Arguments, context: &Context) -> Outcome {
    let path = match &arguments.dir {
        Some(dir) => dir.join("airlock.toml"),
        None => context.config_path().to_owned(),
    };
    let mut draft = Draft::open(&std::path::absolute(path)?).or_bad_input()?;
    settings::apply(arguments, &mut draft)?;
    let id = |Named { name, id }: &Named| {
        id.ok_or_else(|| Failure::bad_input(format!("give the id too, as in {name}=1234")))
    };
    for repo in &arguments.repos {
        draft.serve(RepoId(id(repo)?), &repo.name);
    }
    for person in &arguments.allow {
        draft.allow(&Person { id: UserId(id(person)?), login: person.name.clone() });
    }
    let config = draft.config().or_bad_input()?;
    std::fs::create_dir_all(draft.folder())
        .with_context(|| format!("cannot create {}", draft.folder().display()))?;
    keys::import(arguments, &config).or_bad_input()?;
    keys::generate(&mut draft)?;
    draft.save()?;
    let path = draft.path();
    context.output.result(&json!({ "config": path }), |page| {
        page.text(format!("Wrote {}.", path.display()))
    })?;
    Ok(Status::Fine)
}
