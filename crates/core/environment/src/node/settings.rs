//! The package managers' settings in a fetch sandbox.
//!
//! A repository's settings can name programs to run: `git`, `yarn-path`, `yarnPath`, `plugins`,
//! `pnpmfile` and others. So only the keys that say what to download, and from where, are kept.

use airlock_domain::registry::{Ecosystem, Registry};
use serde_json::{Map, Value, json};

use super::{Manager, Root};
use crate::{Context, paths};

/// In lower case and without hyphens, which covers `.npmrc`, `.yarnrc` and the YAML files.
const KEPT: &str = "
    autoinstallpeers before catalog catalogmode catalogs checksumbehavior compressionlevel
    dedupeinjecteddeps dedupepeerdependents dedupepeers defaultsemverrangeprefix
    enabletransparentworkspaces excludelinksfromlockfile force ignoredoptionaldependencies
    injectworkspacepackages installlinks installstrategy legacypeerdeps linkworkspacepackages
    lockfileincludetarballurl lockfileversion minimumreleaseage minimumreleaseageexclude nodelinker
    npmminimalagegate npmpreapprovedpackages npmregistryserver npmscopes
    omitlockfileregistryresolved overrides packageextensions packages patcheddependencies
    peerdependencyrules peerssuffixmaxlength preferworkspacepackages registries registry
    resolutionmode resolvepeersfromworkspaceroot saveexact saveprefix sharedworkspacelockfile
    strictpeerdependencies unsafehttpwhitelist";

fn is_kept(key: &str) -> bool {
    let key = key.trim_matches('"').to_ascii_lowercase();
    let plain = key.replace('-', "");
    KEPT.split_whitespace().any(|it| it == plain)
        || (key.starts_with('@') && key.ends_with(":registry"))
}

pub(super) fn for_fetching(cx: &Context, root: &Root) -> Vec<(String, Vec<u8>)> {
    let (flat, nested): (&[&str], _) = match root.manager {
        Manager::Npm => (&[".npmrc"], None),
        Manager::Yarn => (&[".npmrc", ".yarnrc"], None),
        Manager::Pnpm => (&[".npmrc"], Some("pnpm-workspace.yaml")),
        Manager::YarnBerry => (&[], Some(".yarnrc.yml")),
    };
    let path = |name| paths::inside(&root.folder, name);
    let flat = flat.iter().filter_map(|name| {
        let text = cx.tree.text(&path(name))?;
        let is_wanted = |line: &&str| {
            is_kept(line.split(['=', ' ', '\t']).next().unwrap_or_default()) && !line.contains("${")
        };
        let lines = text.split(['\n', '\r']).map(str::trim).filter(is_wanted);
        Some((path(name), lines.flat_map(|line| [line, "\n"]).collect::<String>()))
    });
    let nested = nested.map(path).filter(|path| cx.tree.has(path)).map(|path| {
        let mut settings = yaml(cx, &path).as_object().cloned().unwrap_or_default();
        settings.retain(|key, _| is_kept(key));
        let scopes = settings.get_mut("npmScopes").and_then(Value::as_object_mut);
        for scope in scopes.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
            scope.retain(|key, _| is_kept(key));
        }
        // JSON is YAML too.
        (path, Value::Object(settings).to_string())
    });
    flat.chain(nested).map(|(path, text)| (path, text.into_bytes())).collect()
}

/// `Null` if the file is missing or malformed.
pub(super) fn yaml(cx: &Context, path: &str) -> Value {
    cx.tree.text(path).and_then(|text| serde_saphyr::from_str(&text).ok()).unwrap_or_default()
}

/// The names in `${NPM_TOKEN}` and its like.
pub(super) fn token_variables(cx: &Context, folder: &str) -> Vec<String> {
    let texts = [".npmrc", ".yarnrc.yml"].map(|name| cx.tree.text(&paths::inside(folder, name)));
    let names = texts.iter().flatten().flat_map(|text| text.split("${").skip(1));
    let is_token = |name: &&str| {
        name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
            && ["TOKEN", "AUTH", "PASSWORD"].iter().any(|word| name.contains(word))
    };
    names.filter_map(|rest| rest.split('}').next()).filter(is_token).map(str::to_owned).collect()
}

/// The operator's registries, for npm, pnpm and Yarn 1.
pub(super) fn user_npmrc(cx: &Context) -> String {
    let line = |Registry { scope, url, replaces_default, .. }: &Registry| match scope {
        Some(scope) => Some(format!("{scope}:registry={url}\n")),
        None => replaces_default.then(|| format!("registry={url}\n")),
    };
    cx.settings.registries_of(Ecosystem::Node).filter_map(line).collect()
}

/// The same for the later versions of Yarn.
pub(super) fn user_yarnrc(cx: &Context) -> String {
    let mut settings = json!({"unsafeHttpWhitelist": ["127.0.0.1", "localhost"]});
    for Registry { scope, url, replaces_default, .. } in cx.settings.registries_of(Ecosystem::Node)
    {
        let server = json!(url.trim_end_matches('/'));
        match scope.as_deref().map(|scope| scope.trim_start_matches('@')) {
            Some(scope) => settings["npmScopes"][scope]["npmRegistryServer"] = server,
            None if *replaces_default => settings["npmRegistryServer"] = server,
            None => {}
        }
    }
    settings.to_string()
}
