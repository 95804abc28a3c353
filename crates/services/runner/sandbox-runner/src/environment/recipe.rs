//! All that decides an environment, and the keys under which its parts are cached.

use std::collections::BTreeMap;

use airlock_config::{Config, Environments, Profile};
use airlock_domain::{CommitId, Digest, RepoId};
use airlock_environment::{Discovered, Plan, Settings, Tree};
use airlock_sandbox::{Layers, Spec};
use serde_json::json;

pub(crate) struct Recipe {
    pub(super) repo: RepoId,
    pub(super) profile: Profile,
    pub(super) limits: Environments,
    /// The profile's sandbox, with no layers.
    pub(super) spec: Spec,
    /// Files that are laid over the reviewed source wherever a step has it.
    pub(super) overlay: BTreeMap<String, Vec<u8>>,
    /// What the image's name stands for now, on a back end that can tell.
    image_id: Option<String>,
    /// The reviewed commit.
    pub(super) commit: Option<CommitId>,
    pub(super) tree: Tree,
    pub(super) settings: Settings,
}

impl Recipe {
    pub(super) fn new(
        config: &Config,
        repo: RepoId,
        profile: &Profile,
        (spec, image_id): (&Spec, Option<String>),
        tree: Tree,
    ) -> Self {
        let build = profile.build.clone().unwrap_or_default();
        let settings = Settings {
            folders: build.folders,
            scripts: build.scripts,
            platform: std::env::consts::ARCH.to_owned(),
            registries: config.registries_of(repo),
        };
        Self {
            repo,
            profile: profile.clone(),
            limits: config.sandbox.environments,
            spec: spec.clone(),
            overlay: BTreeMap::new(),
            image_id,
            commit: None,
            tree,
            settings,
        }
    }

    pub(super) fn at(self, reviewed: &CommitId) -> Self {
        Self { commit: Some(reviewed.clone()), ..self }
    }

    /// The one commit that what is made from source may serve, if it may serve no other.
    fn only_for(&self) -> Option<&CommitId> {
        self.commit.as_ref().filter(|_| self.limits.warm_each_commit)
    }

    pub(super) fn plan(&self, discovered: &Discovered) -> Plan {
        airlock_environment::plan(&self.tree, &self.settings, discovered)
    }

    /// Names the whole environment. The source has no part in it.
    pub(super) fn digest(&self, plan: &Plan) -> Digest {
        let fetches = [&plan.tools, &plan.deps].map(|stage| stage.as_ref().map(|it| &it.digest));
        let offline = [&plan.discovery, &plan.warm].map(|it| it.as_ref().map(|it| &it.digest));
        let stages =
            Digest::of(json!([fetches, offline, plan.problems, self.only_for()]).to_string());
        Digest::of_fields([stages.as_str(), self.trial_key(plan, &Layers::new()).as_str()])
    }

    /// For what is downloaded. A package can run code as it is installed, and may be private, so no
    /// two repositories share these.
    pub(super) fn fetched_key(&self, stage: &Digest, below: &Layers) -> Digest {
        let below = Vec::from_iter(below.values().map(|layer| layer.id()));
        let (repo, Spec { image, env, read_only, .. }) = (self.repo.qualified(), &self.spec);
        let registries = &self.settings.registries;
        Digest::of(
            json!([stage, below, repo, image, self.image_id, env, read_only, registries])
                .to_string(),
        )
    }

    /// For what is made from the source, which may hold any file that was supplied then.
    pub(super) fn source_key(&self, stage: &Digest, below: &Layers) -> Digest {
        let airlock_config::Source { submodules, mirrors, lfs, withhold, supply, .. } =
            &self.profile.source;
        let only_for = self.only_for();
        let fetched = self.fetched_key(stage, below);
        let shape = json!([fetched, only_for, submodules, mirrors, lfs.bytes, withhold, supply]);
        Digest::of(shape.to_string())
    }

    pub(super) fn trial_key(&self, plan: &Plan, layers: &Layers) -> Digest {
        let Profile { services, setup, verify, format, .. } = &self.profile;
        let services = Vec::from_iter(services.iter().map(|it| [&it.run, &it.ready]));
        let commands = plan.projects.iter().flat_map(|project| {
            project.verify.iter().chain(project.format.iter().map(|formatter| &formatter.trial))
        });
        let commands = Vec::from_iter(commands.map(|command| command.argv()));
        let prepare = Vec::from_iter(plan.prepare.iter().map(|step| &step.run));
        let tried = (verify.is_none(), format.is_none(), self.limits.suite_time);
        let shape = json!([commands, prepare, self.variables(plan), services, setup, tried]);
        if self.only_for().is_none() {
            return self.source_key(&Digest::of(shape.to_string()), layers);
        }
        // A trial only chooses commands, which is not worth a whole suite for each commit.
        let shape = json!([shape, plan.deps.as_ref().map(|deps| &deps.digest)]);
        self.fetched_key(&Digest::of(shape.to_string()), &Layers::new())
    }

    /// For a sandbox with source. The profile's own variables win.
    pub(super) fn variables(&self, plan: &Plan) -> BTreeMap<String, String> {
        let mut variables = plan.variables.clone();
        variables.retain(|name, _| !self.profile.env.contains_key(name));
        variables.extend((!plan.path.is_empty()).then(|| ("PATH".to_owned(), plan.path.join(":"))));
        variables
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys of the tools, of the dependencies and of what is made from source.
    fn keys(repo: i64, profile: &str, requirement: &str, source: &str) -> [Digest; 3] {
        let text = format!("[profiles.p]\n{profile}");
        let config = Config::parse(&text, "airlock.toml".as_ref()).unwrap();
        let profile = &config.profiles["p"];
        let spec = Spec::of_profile(&config, profile, "test").unwrap();
        let mut tree = Tree::new([source.to_owned()]);
        tree.insert("requirements.txt", requirement.into());
        let recipe = Recipe::new(&config, RepoId::github(repo), profile, (&spec, None), tree);
        let (plan, none) = (recipe.plan(&Discovered::default()), Layers::new());
        let deps = plan.deps.unwrap().digest;
        [
            plan.tools.unwrap().digest,
            recipe.fetched_key(&deps, &none),
            recipe.source_key(&deps, &none),
        ]
    }

    #[test]
    fn only_the_tools_are_shared_and_only_what_matters_makes_a_new_layer() {
        let usual = keys(1, "", "six==1.0", "a.py");
        let same = |other: [Digest; 3]| [0, 1, 2].map(|at| other[at] == usual[at]);
        assert_eq!(same(keys(1, "limits.cpus = 9", "six==1.0", "b.py")), [true; 3]);
        assert_eq!(same(keys(2, "", "six==1.0", "a.py")), [true, false, false]);
        assert_eq!(same(keys(1, "", "six==2.0", "a.py")), [true, false, false]);
        assert_eq!(
            same(keys(1, "source.withhold = ['x']", "six==1.0", "a.py")),
            [true, true, false]
        );
    }
}
