//! Which committed files hold credentials.

/// What a file's path says about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Guess {
    Ordinary,
    /// Files of this name as often hold settings or a certificate, which builds need.
    ContentDecides,
    Credentials,
}

const NAMES: &[&str] = &[
    ".dev.vars",
    ".dockercfg",
    ".env",
    ".envrc",
    ".git-credentials",
    ".htpasswd",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".vault-token",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "kubeconfig",
    "master.key",
];
const FOLDERS: &[&str] = &[".aws", ".gnupg", ".kube", ".ssh"];
const IN_FOLDER: &[(&str, &str)] = &[
    (".cargo", "credentials"),
    (".cargo", "credentials.toml"),
    (".docker", "config.json"),
    (".gem", "credentials"),
];
const EXTENSIONS: &[&str] = &["jks", "keystore", "p12", "pfx", "ppk", "tfstate"];
/// Key stores that are public by custom.
const PUBLIC_STORES: &[&str] = &["cacerts", "debug.keystore", "truststore"];

const MIXED_NAMES: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml", "credentials", "secrets"];
const MIXED_EXTENSIONS: &[&str] = &["env", "key", "p8", "pem", "tfvars"];
const DATA_EXTENSIONS: &[&str] =
    &["cfg", "conf", "ini", "json", "properties", "toml", "txt", "yaml", "yml"];
const DATA_WORDS: &[&str] =
    &["adminsdk", "credentials", "secret", "service-account", "service_account", "serviceaccount"];

/// As a part of the name, between dots.
const EXAMPLES: &[&str] = &["dist", "example", "sample", "template", "test", "testing", "tmpl"];
const HARMLESS_FOLDERS: &[&str] = &[
    "__fixtures__",
    "__tests__",
    "example",
    "examples",
    "fixture",
    "fixtures",
    "i18n",
    "locales",
    "samples",
    "spec",
    "test",
    "test-data",
    "test_data",
    "testdata",
    "tests",
];

/// The ends of the names of settings that are credentials, in letters alone.
const SETTINGS: &[&str] = &[
    "accesskey",
    "apikey",
    "auth",
    "authident",
    "keybase",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "token",
];
/// These count only as the last of several words, as in `DB_PASS`.
const LAST_WORDS: &[&str] = &["key", "pass", "pwd"];
/// Kubernetes objects that only point to a secret, or hold it encrypted.
const POINTERS: &[&str] =
    &["ClusterSecretStore", "ExternalSecret", "SealedSecret", "SecretProviderClass", "SecretStore"];

pub(super) fn guess(path: &[u8]) -> Guess {
    let path = String::from_utf8_lossy(path).to_ascii_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_within = |known: &[&str]| folders.split('/').any(|folder| known.contains(&folder));
    let has_word = |words: &[&str]| words.iter().any(|word| name.contains(word));

    let guess = if NAMES.contains(&name)
        || name.starts_with(".env.")
        || name.ends_with(".tfstate.backup")
        || is_within(FOLDERS)
        || IN_FOLDER.contains(&(folders.rsplit('/').next().unwrap_or_default(), name))
        || EXTENSIONS.contains(&extension) && !has_word(PUBLIC_STORES)
    {
        Guess::Credentials
    } else if MIXED_NAMES.contains(&name)
        || MIXED_EXTENSIONS.contains(&extension)
        || name.ends_with(".tfvars.json")
        || name.starts_with(".env-")
        || name.starts_with(".env_")
        || DATA_EXTENSIONS.contains(&extension) && has_word(DATA_WORDS)
    {
        Guess::ContentDecides
    } else {
        return Guess::Ordinary;
    };
    // A `.local` file overrides the example with somebody's own values.
    let is_example = extension != "local" && name.split('.').any(|part| EXAMPLES.contains(&part));
    if is_example || is_within(HARMLESS_FOLDERS) { Guess::Ordinary } else { guess }
}

/// Whether there is a private key, or a credential with its value written out.
pub(super) fn are_in(content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    text.contains("PRIVATE KEY")
        || airlock_redact::find(&text).next().is_some()
        || text.split_whitespace().any(has_password_in_url)
        || text.split("\n---").any(document_has_one)
}

fn document_has_one(text: &str) -> bool {
    match text.lines().find_map(|line| line.strip_prefix("kind:")).map(unquoted) {
        Some(kind) if POINTERS.contains(&kind) => false,
        Some("Secret") => has_secret_data(text),
        _ => text.split(['\n', ',']).any(sets_a_credential),
    }
}

/// In a Kubernetes Secret every value is one, whatever its name.
fn has_secret_data(text: &str) -> bool {
    let mut is_data = false;
    text.lines().any(|line| {
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        if line.starts_with(|c: char| c.is_ascii_alphabetic()) {
            is_data = matches!(name, "data" | "stringData");
            return is_data && value.contains(':') && !value.contains("{{");
        }
        is_data && is_written_out(value)
    })
}

fn has_password_in_url(word: &str) -> bool {
    let authority = word.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let login = authority.and_then(|it| it.rsplit_once('@')?.0.split_once(':'));
    login.is_some_and(|(_, password)| is_written_out(password))
}

fn sets_a_credential(setting: &str) -> bool {
    // In `.npmrc` a name has a colon of its own, and in YAML a value may end in `=`.
    ['=', ':'].into_iter().filter_map(|sign| setting.split_once(sign)).any(|(name, value)| {
        // In Kubernetes this names the entry of another secret.
        let is_reference = name.ends_with("secretKey") && SETTINGS.contains(&unquoted(value));
        names_a_credential(&unquoted(name).to_ascii_lowercase())
            && is_written_out(value)
            && !is_reference
    })
}

fn names_a_credential(name: &str) -> bool {
    let letters = name.replace(|c: char| !c.is_ascii_alphabetic(), "");
    let last_word = name.rsplit_once(['_', '.']).map(|(_, word)| word);
    // The sign that seemed to end this name was inside a template.
    if name.contains(['$', '<']) || name.contains("{{") {
        return false;
    }
    SETTINGS.iter().any(|end| letters.ends_with(end))
        || last_word.is_some_and(|word| LAST_WORDS.contains(&word)) && !letters.contains("public")
}

fn is_written_out(value: &str) -> bool {
    let value = unquoted(value);
    !value.starts_with(['$', '{', '[', '<', '%'])
        && !matches!(value, "" | "true" | "false" | "null")
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_credentials_from_examples_and_fixtures() {
        for (expected, paths) in [
            (
                Guess::Credentials,
                ".env api/.ENV.production .env.test.local deploy/id_rsa .aws/credentials \
                 .docker/config.json android/release.keystore config/master.key latest/.env \
                 prod.tfstate.backup",
            ),
            (
                Guess::ContentDecides,
                ".npmrc tls/server.key ca.pem prod.env .env-prod client_secret_1.json secrets.yml \
                 terraform.tfvars secrets.properties aws/credentials",
            ),
            (
                Guess::Ordinary,
                ".env.example .env.local.sample .env.test example.env tests/.env src/env.rs \
                 pkg/testdata/id_rsa id_rsa.pub config.json app/debug.keystore truststore.jks \
                 .env/bin/python src/secrets.py locales/en/credentials.json",
            ),
        ] {
            for path in paths.split_whitespace() {
                assert_eq!(guess(path.as_bytes()), expected, "{path}");
            }
        }
    }

    #[test]
    fn a_value_counts_and_a_reference_to_one_does_not() {
        for (holds, lacks) in [
            ("//npm.example/:_authToken=abc", "//npm.example/:_authToken=${NPM_TOKEN}"),
            ("_auth = YTpi", "always-auth=true\nlegacy-peer-deps=true"),
            ("npmAuthToken: \"YTpi==\"", "password: {{ .Values.password }}"),
            ("A=1\r\nexport DB_PASSWORD='x'\r\n", "A=1\r\nDB_PASSWORD=\r\n"),
            (r#"{"id":"1","client_secret":"x"}"#, r#"{"id":"1","secretName":"x"}"#),
            ("  secret_key_base: 1f", "  secret_key_base: <%= ENV['BASE'] %>"),
            ("STRIPE_KEY=x", "STRIPE_PUBLIC_KEY=x"),
            ("DB_PASS=x", "BYPASS=x"),
            ("db.pwd = \"x\"", "key = \"state/prod\""),
            ("URL=postgres://app:x@db/app", "URL=postgres://app:${PASS}@db:5432/app"),
            ("secretKey: 9f2b", "- secretKey: password"),
            (
                "kind: Secret\ndata:\n  a: eA==",
                "kind: Secret\nmetadata:\n  name: a\ndata:\n  a: {{ .a }}",
            ),
            ("kind: SealedSecret\n---\ntoken: x", "kind: ExternalSecret\nspec:\n  secretKey: db"),
            ("-----BEGIN EC PRIVATE KEY-----", "-----BEGIN CERTIFICATE-----"),
        ] {
            assert!(are_in(holds.as_bytes()), "{holds}");
            assert!(!are_in(lacks.as_bytes()), "{lacks}");
        }
        let token = ["ghp", "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"].join("_");
        assert!(are_in(format!("GH={token}").as_bytes()));
    }
}
