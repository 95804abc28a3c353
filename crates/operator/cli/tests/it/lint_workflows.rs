use insta::assert_snapshot;

use crate::Workdir;

const CI: &str = "
on: push
permissions: {contents: read}
jobs:
  test:
    runs-on: ubuntu-latest
    steps: [{run: make test}]
  deploy:
    runs-on: ubuntu-latest
    steps: [{run: ./deploy, env: {KEY: '${{ secrets.DEPLOY_KEY }}'}}]
";

#[test]
fn an_exposed_job_blocks_until_the_printed_acceptance_is_pasted() {
    let dir = Workdir::new();
    let ran = dir.write(".github/workflows/ci.yml", CI).run("lint-workflows");
    assert_snapshot!(ran, @r#"
    .github/workflows/ci.yml
      exposed deploy (on push)
        secret: reads the secret DEPLOY_KEY
      clean test (on push)

    What to do
      secret (deploy in ci.yml)
        Move the steps that need it to a job of their own, so that the tests run without it.
        Keep the agent out of that job alone, since a skipped job passes as a required check: `if: ${{ !startsWith(github.head_ref || github.ref_name, 'agent/') }}`.
        Or make the agent's runs wait, with `environment: ${{ startsWith(github.head_ref || github.ref_name, 'agent/') && 'agent-review' || '' }}` beside `runs-on`.
        That environment needs required reviewers, which a private repository has only on Enterprise.

    `airlock lint-workflows --fix` prints what can be mended safely as a patch.

    Or accept these jobs as they are now, in airlock.toml
    [[policy.ci.accepted]]
    file = ".github/workflows/ci.yml"
    job = "deploy"
    holds = ["secret:DEPLOY_KEY"]

    Of 2 jobs, 1 would hold up the agent's push.
    [exit 1]
    "#);

    let snippet = ran.stdout.lines().skip_while(|line| !line.starts_with("[[")).take(4);
    dir.write("a.toml", Vec::from_iter(snippet).join("\n"));
    assert_eq!(dir.run("lint-workflows --config a.toml").status, 0);

    dir.write(".github/workflows/ci.yml", CI.replace("DEPLOY_KEY", "ROOT_KEY"));
    let lapsed = dir.run("lint-workflows --config a.toml");
    assert!(lapsed.status == 1 && lapsed.stdout.contains("gained secret:ROOT_KEY"), "{lapsed}");
}

#[test]
fn a_fix_is_a_patch_alone_on_stdout_and_says_what_it_leaves() {
    let dir = Workdir::new();
    let ran = dir.write(".github/workflows/ci.yml", CI).run("lint-workflows --fix");
    assert!(ran.status == 0 && ran.stdout.starts_with("--- a/.github/workflows/ci.yml\n"), "{ran}");
    assert!(ran.stdout.contains("\n+    environment: ") && ran.stderr.contains("agent-review"));
    assert_eq!(std::fs::read_to_string(dir.path(".github/workflows/ci.yml")).unwrap(), CI);

    let partly = dir.write("netlify.toml", "").run("lint-workflows --fix --json");
    let json = partly.json();
    assert_eq!((partly.status, json["patch"].as_str()), (1, Some(ran.stdout.as_str())));
    assert_eq!(json["unfixed"][0]["job"], "netlify");
    assert_eq!(json["jobs"][0]["verdict"], "exposed");
}

#[test]
fn a_folder_of_workflows_reads_like_their_repository() {
    let dir = Workdir::new();
    let root = dir.write("r/.github/workflows/ci.yml", CI).run("lint-workflows --json r").json();
    assert_eq!(root["jobs"][0]["verdict"], "exposed");
    for folder in ["r/.github", "r/.github/workflows"] {
        assert_eq!(dir.run(&format!("lint-workflows --json {folder}")).json(), root);
    }
}

#[test]
fn other_yaml_in_a_repository_is_no_workflow_but_a_builder_is_found() {
    let dir = Workdir::new();
    dir.write(".git/HEAD", "").write("compose.yml", "services: {}\n");
    assert_snapshot!(dir.run("lint-workflows"), @r"
    There are no workflows.
    [exit 0]
    ");
    let ran = dir.write("site/netlify.toml", "").run("lint-workflows --json");
    assert_eq!((ran.status, ran.json()["jobs"][0]["verdict"].as_str()), (1, Some("unknown")));
}

#[test]
fn the_default_branch_decides_what_a_pull_request_starts() {
    let dir = Workdir::new();
    dir.write("ci.yml", CI.replace("on: push", "on: {pull_request: {branches: [trunk]}}"));
    assert_eq!(dir.run("lint-workflows").status, 0);
    assert_eq!(dir.run("lint-workflows --default-branch trunk").status, 1);
}
