//! Applies the approved dependencies to the reviewed manifests, one after the other, each in a fetch
//! sandbox. The environment is then made from the result. No file of a task's own has a part in it.

use std::collections::BTreeMap;

use airlock_domain::Dependency;
use airlock_environment::{Addition, Discovered, Plan, Settings, Tree};
use airlock_sandbox::Layers;

use super::failure::Failure;
use super::recipe::Recipe;
use super::stages;
use super::workshop::{Stop, Workshop};

/// Text, by path.
pub(crate) type Files = BTreeMap<String, String>;

#[derive(Debug)]
pub(crate) struct Additions {
    /// The reviewed commit, with all that was added.
    tree: Tree,
    settings: Settings,
    /// In the order of the grant. An error is worded for the model.
    outcomes: Vec<(Dependency, Result<Added, String>)>,
}

#[derive(Debug)]
pub(crate) struct Added {
    pub(crate) manifest: String,
    /// The manifest and the lock file. One that did not exist is empty.
    pub(crate) before: Files,
    pub(crate) after: Files,
}

impl Additions {
    pub(super) fn none(recipe: &Recipe) -> Self {
        Self { tree: recipe.tree.clone(), settings: recipe.settings.clone(), outcomes: Vec::new() }
    }

    /// One that fails changes nothing, and stops no later one.
    pub(super) async fn make(workshop: &Workshop<'_>, approved: &[Dependency]) -> Self {
        let mut additions = Self::none(workshop.recipe);
        let plan = workshop.recipe.plan(&Discovered::default());
        let tools = stages::tools(workshop, plan.clone()).await.map_err(explain);
        for dependency in approved {
            let outcome = match &tools {
                // The toolchain that is missing may be another language's, so it is worth a try.
                Ok((tools, failure)) => {
                    let added = additions.add(workshop, &plan, tools, dependency).await;
                    added.map_err(|why| match failure {
                        Some(failure) => format!("{failure}\n{why}"),
                        None => why,
                    })
                }
                Err(why) => Err(why.clone()),
            };
            additions.outcomes.push((dependency.clone(), outcome));
        }
        additions
    }

    async fn add(
        &mut self,
        workshop: &Workshop<'_>,
        plan: &Plan,
        tools: &Layers,
        dependency: &Dependency,
    ) -> Result<Added, String> {
        let addition = self.plan(dependency)?;
        // Resolving again could choose other versions than the ones that the task's lock file has.
        let key = workshop.recipe.fetched_key(&addition.stage.digest, &Layers::new());
        let after = match workshop.facilities.records.get::<Files>(&key) {
            Some(after) => after,
            None => {
                let after = run(workshop, plan, tools, &addition).await.map_err(explain)?;
                workshop.facilities.records.put(&key, &after);
                after
            }
        };
        let before = after.keys().map(|path| (path.clone(), self.text(path))).collect();
        for (path, text) in &after {
            self.tree.insert(path, text.clone().into_bytes());
        }
        Ok(Added { manifest: addition.manifest, before, after })
    }

    /// How `dependency` would be added next, or why it cannot be.
    pub(crate) fn plan(&self, dependency: &Dependency) -> Result<Addition, String> {
        airlock_environment::addition(&self.tree, &self.settings, dependency)
    }

    /// `None` if nobody has approved it.
    pub(crate) fn outcome(&self, dependency: &Dependency) -> Option<&Result<Added, String>> {
        self.outcomes.iter().find(|(it, _)| it == dependency).map(|(_, outcome)| outcome)
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = (&Dependency, &Added)> {
        self.outcomes.iter().filter_map(|(it, outcome)| Some((it, outcome.as_ref().ok()?)))
    }

    /// A file on the reviewed commit, and after each addition that wrote it.
    pub(crate) fn versions(&self, path: &str) -> Vec<String> {
        let first = self.added().find_map(|(_, added)| added.before.get(path)).cloned();
        let later = self.added().filter_map(|(_, added)| added.after.get(path)).cloned();
        [first.unwrap_or_else(|| self.text(path))].into_iter().chain(later).collect()
    }

    /// Has `recipe` make the environment from these files.
    pub(super) fn amend(&self, recipe: &mut Recipe) {
        let files = self.added().flat_map(|(_, added)| added.after.clone());
        recipe.overlay = files.map(|(path, text)| (path, text.into_bytes())).collect();
        recipe.tree.clone_from(&self.tree);
    }

    fn text(&self, path: &str) -> String {
        let found = self.tree.contents().find(|(it, _)| *it == path);
        found.map(|(_, content)| String::from_utf8_lossy(content).into_owned()).unwrap_or_default()
    }
}

async fn run(
    workshop: &Workshop<'_>,
    plan: &Plan,
    tools: &Layers,
    addition: &Addition,
) -> Result<Files, Stop> {
    let name = stages::first_name(&addition.stage.steps);
    workshop.open(name).await?;
    let outputs = Vec::from_iter(addition.outputs());
    let fetched = workshop.fetch_files(&addition.stage, &plan.path, tools, &outputs).await;
    let (ran, files) = fetched.map_err(|fault| Failure::of_fault(name, &fault))?;
    if let Some(failure) = ran.failures.into_iter().next() {
        return Err(failure.into());
    }
    let as_text = |(path, content): (&str, Option<Vec<u8>>)| {
        let text = content.and_then(|content| String::from_utf8(content).ok());
        let unusable = || Failure::outage(name, format_args!("it left no readable {path}")).into();
        text.map(|text| (path.to_owned(), text)).ok_or_else(unusable)
    };
    outputs.into_iter().zip(files).map(as_text).collect()
}

fn explain(stop: Stop) -> String {
    match stop {
        Stop::Failed(failure) => failure.to_string(),
        Stop::OwnImage => {
            "This sandbox's image has its own dependencies, which are fixed.".to_owned()
        }
    }
}
