//! The Helm chart on a real cluster, installed and run as docs/kubernetes.md says.
//! `make test-kubernetes` runs it.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod cluster;
mod enforcer;
mod environment;
mod isolation;
mod release;
mod rotation;
mod servers;
mod tasks;

use airlock_config::Role;
use airlock_e2e::records;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt as _;

use crate::cluster::{Cluster, step, until};
use crate::enforcer::Enforcer;
use crate::release::{Release, SANDBOXES};
use crate::tasks::Task;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_chart_serves_requests_through_scaling_and_rotation() {
    airlock_runtime::prepare_process().unwrap();
    let cluster = Cluster::named_by_caller().await;
    step("install the chart");
    let mut release = Release::install(&cluster).await;

    let first = Task::ask(&release, "first");
    refuses_work(&release, "NetworkPolicy is not enforced").await;
    step("enforce NetworkPolicy, but for the node");
    let enforcer = Enforcer::start(&cluster).await;
    let story = async {
        restart_the_runner(&release).await;
        refuses_work(&release, "a pod's own node is open to it").await;
        enforcer.close_the_node().await;
        restart_the_runner(&release).await;
        serves_a_request(&release, first).await;
        grants_only_what_the_runner_needs(&cluster).await;
        keeps_runs_going(&mut release).await;
        environment::a_project_s_own_tests_verify_its_pull_request(&release).await;
    };
    tokio::select! {
        () = story => {}
        never = enforcer.follow() => match never {},
    }
    release.assert_that_all_went_well().await;
    step("done");
}

/// Sooner than kubelet would, and with no record of its last complaint.
async fn restart_the_runner(release: &Release<'_>) {
    for runner in release.pods(Role::SandboxRunner).await {
        release.cluster.kubectl(release::NAME, &["delete", "pod", &runner.name_any()]).await;
    }
}

async fn refuses_work(release: &Release<'_>, why: &str) {
    step("the runner refuses work");
    let complaint = |pod: &Pod| {
        let status = pod.status.clone()?.container_statuses?.pop()?;
        status.state?.terminated.or(status.last_state?.terminated)?.message
    };
    let said = until("the runner to give up", async || {
        release.pods(Role::SandboxRunner).await.iter().find_map(complaint)
    });
    let said = said.await;
    assert!(said.contains(why), "{said}");
    let steps = records::steps(&release.pool).await.unwrap();
    assert!(steps.is_empty() && release.servers.repo.pull_requests().is_empty());
}

async fn serves_a_request(release: &Release<'_>, task: Task) {
    step("a request becomes a pull request");
    task.wait_until_half_done(release).await;
    let [sandbox] = &release.sandboxes().await[..] else { panic!("one run has one sandbox") };
    assert_eq!(sandbox.owner_references()[0].kind, "ConfigMap");
    assert_eq!(sandbox.annotations()["karpenter.sh/do-not-disrupt"], "true");
    let log = release.cluster.kubectl(SANDBOXES, &["logs", &sandbox.name_any()]).await;
    assert!(!log.is_empty() && !log.contains("Helo"), "the node's log shows source: {log}");
    task.finish(release).await;
    release.wait_for_no_sandboxes().await;
}

async fn grants_only_what_the_runner_needs(cluster: &Cluster) {
    for (service, action, namespace, allowed) in [
        ("sandbox-runner", ["create", "pods"], SANDBOXES, true),
        ("sandbox-runner", ["create", "pods"], release::NAME, false),
        ("sandbox-runner", ["get", "secrets"], release::NAME, false),
        ("sandbox-runner", ["create", "networkpolicies"], SANDBOXES, false),
        ("sandbox-runner", ["create", "pods"], "airlock-nodes", false),
        ("agent-loop", ["create", "pods"], SANDBOXES, false),
        ("broker", ["create", "pods"], SANDBOXES, false),
    ] {
        let user = format!("--as=system:serviceaccount:airlock:airlock-{service}");
        let question = ["auth", "can-i", action[0], action[1], &user];
        let answer = cluster.try_kubectl(namespace, &question);
        assert_eq!(answer.await.is_ok(), allowed, "{service} {action:?} in {namespace}");
    }
    let secret = cluster.try_kubectl(SANDBOXES, &["create", "secret", "generic", "stray"]).await;
    assert!(secret.unwrap_err().contains("quota"));
}

/// Each runner has room for one run, so it is known which sandbox is whose.
async fn keeps_runs_going(release: &mut Release<'_>) {
    step("scale up");
    let [old_runner] = &release.runners(1).await[..] else { unreachable!() };
    let second = Task::ask(release, "second");
    release.scale_runners(2).await;
    let old_sandbox = until("a sandbox for the second task", async || {
        let is_a_runs = |pod: &Pod| pod.spec.as_ref().unwrap().active_deadline_seconds > Some(600);
        release.sandboxes().await.into_iter().find(is_a_runs)
    });
    let old_sandbox = old_sandbox.await.name_any();
    let third = Task::ask(release, "third");
    second.wait_until_half_done(release).await;
    third.wait_until_half_done(release).await;

    step("rotate the App key, the webhook secret and the grant key");
    release.runners(2).await;
    let before = release.containers().await;
    rotation::rotate_everything(release).await;
    assert_eq!(release.containers().await, before, "a rotation restarted something");

    step("a runner dies, and its sandbox goes with it");
    let mut others = release.sandboxes().await;
    others.retain(|pod| pod.name_any() != old_sandbox);
    let [bystander] = &others[..] else { panic!("two runs have two sandboxes") };
    let mut runners = release.runners(2).await;
    runners.retain(|pod| pod.name_any() != old_runner.name_any());
    let kill = ["delete", "pod", &old_runner.name_any(), "--force", "--grace-period=0"];
    release.cluster.kubectl(release::NAME, &kill).await;
    let left = until("the dead runner's sandbox to be collected", async || {
        let names: Vec<_> = release.sandboxes().await.iter().map(Pod::name_any).collect();
        (!names.contains(&old_sandbox)).then_some(names)
    });
    assert!(left.await.contains(&bystander.name_any()), "a live runner's sandbox was removed");

    step("scale down the runner that has a run");
    release.runners(2).await;
    let cheapest = "controller.kubernetes.io/pod-deletion-cost=-1";
    let annotate = ["annotate", "pod", &runners[0].name_any(), cheapest];
    release.cluster.kubectl(release::NAME, &annotate).await;
    release.scale_runners(1).await;
    release.wait_for_no_sandboxes().await;

    step("both runs move, and end in pull requests");
    tokio::join!(second.finish(release), third.finish(release));
    release.wait_for_no_sandboxes().await;
}
