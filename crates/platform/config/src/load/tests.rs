use airlock_policy::Mode;

use super::*;

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, Path::new("/etc/airlock.toml")).map_err(|error| error.to_string())
}

#[test]
fn a_repository_overrides_only_what_it_names() {
    let config = parse(
        r#"
        [policy]
        mode = "off"
        allowed = [{ id = 1, login = "alice" }]
        run = { calls = 5, dollars = 0.5 }
        attestations = [{ fact = "bypass", by = "alice", expires = 2027-01-31 }]

        [[repos]]
        id = 10
        name = "acme/one"

        [[repos]]
        id = 20
        name = "acme/two"
        mode = "auto"
        allowed = [{ id = 2, login = "bob" }]
        run.calls = 9
        "#,
    )
    .unwrap();
    assert_eq!(config.policy_of(RepoId::github(10)), Some(&config.policy));
    let second = config.policy_of(RepoId::github(20)).unwrap();
    assert_eq!(
        (second.mode, second.run.calls, second.run.dollars.0.micros),
        (Mode::Auto, 9, 500_000)
    );
    assert_eq!(second.allowed.iter().map(|person| person.id.number()).collect::<Vec<_>>(), [2]);
    assert_eq!(second.attestations[0].expires.to_string(), "2027-01-31");
    assert!(config.policy_of(RepoId::github(30)).is_none());
    assert_eq!(config.paths.secrets, Path::new("/etc/secrets"));
}

#[test]
fn an_id_of_a_forge_that_is_not_configured_is_refused() {
    for (text, place) in [
        ("[[repos]]\nid = 'gitea:1'", "2: repos.0.id"),
        ("[[repos]]\nid = 1\napprovers = [{ id = 'gitea:1' }]", "3: repos.0.approvers.0.id"),
        (
            "policy.allowed = [{ id = 1 }, { id = 'gitea:1' }]\n[[repos]]\nid = 1",
            "1: policy.allowed.1.id",
        ),
        ("policy.operators = [{ id = 'gitea:1' }]", "1: policy.operators.0.id"),
        ("policy.assignee = { id = 'gitea:1' }", "1: policy.assignee.id"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.contains(&format!(":{place}: no forge called \"gitea\"")), "{error}");
    }
    assert!(parse("[[repos]]\nid = 'github:1'").unwrap().repo(RepoId::github(1)).is_some());
}

#[test]
fn a_mistake_names_its_line_and_its_key() {
    for (text, expected) in [
        (
            "[github]\nbot = 'b'\n\n[policy]\nmdoe = 'off'",
            "5: policy.mdoe: unknown key; the keys here are mode,",
        ),
        ("\r\n[polcy]\r\nmode = 'off'", "2: polcy: unknown key"),
        ("[policy]\n\nmode = 'on'", "3: policy.mode: \"on\" is not one of off, observe, auto"),
        (
            "[policy]\nallowed = [\n{ id = 1 },\n{ login = 'bob' },\n]",
            "4: policy.allowed.1: missing field `id`",
        ),
        ("[[repos]]\nid = 1\n[[repos]]\nid = 2\nlable = 'x'", "5: repos.1.lable: unknown key"),
        ("[[repos]]\nid = 1\n[[repos]]\nid = 1", "4: repos.1.id: repository 1 is listed twice"),
        (
            "[[repos]]\nid = 1\nprofile = 'go'",
            "3: repos.0.profile: there is no [profiles.go] table",
        ),
        (
            "[[policy.rules]]\nid = 'a'\ninstruction = 'b'\npaths = ['[']",
            "4: policy.rules.0.paths: \"[\" is not",
        ),
        ("[github]\nbot = '@bot'", "2: github.bot: write the App's slug"),
        (
            "[postgres]\nurl = 'postgres://u:p@h/d'",
            "2: postgres.url: leave out the user and password",
        ),
        ("[github]\nbot = repo-bot", "2: not valid TOML"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.starts_with(&format!("/etc/airlock.toml:{expected}")), "{error}");
    }
}
