use std::time::Duration;

use airlock_config::Role;
use airlock_runtime::access::GATE;
use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::harness::Harness;

#[tokio::test]
async fn json_and_forms_are_stored_as_json_and_once() {
    let harness = Harness::start().await;
    let json = "{ \"body\": \"1 + 1 & 🎉 \\u0000\" }";
    let form =
        form_urlencoded::Serializer::new(String::new()).append_pair("payload", json).finish();
    assert_eq!(harness.post("json", json, &[]).await, 202);
    assert_eq!(
        harness.post("form", &form, &[("content-type", "application/x-www-form-urlencoded")]).await,
        202
    );
    assert_eq!(harness.post("json", "{}", &[]).await, 202);
    assert_eq!(harness.stored().await, ["json", "form"].map(|guid| (guid.into(), json.into())));

    let traces = "select count(distinct traceparent) from deliveries where traceparent like '00-%'";
    let traces: i64 = sqlx::query_scalar(traces).fetch_one(harness.stack.pool()).await.unwrap();
    assert_eq!(traces, 2);

    let burst: Vec<_> = (0..200).map(|number| (number / 2).to_string()).collect();
    let statuses = join_all(burst.iter().map(|guid| harness.post(guid, guid, &[]))).await;
    assert_eq!(statuses, [202; 200]);
    let stored = harness.stored().await;
    assert_eq!(stored.len(), 102);
    assert!(stored[2..].iter().all(|(guid, body)| guid == body));
}

#[tokio::test]
async fn what_postgres_does_not_take_is_a_server_error() {
    let mut harness = Harness::start().await;
    let mut blocker = harness.stack.pool().begin().await.unwrap();
    sqlx::query("lock table deliveries").execute(&mut *blocker).await.unwrap();
    assert_eq!(harness.post("stuck", "{}", &[]).await, 503);
    blocker.rollback().await.unwrap();

    harness.stack.postgres.stop().await;
    assert_eq!(harness.post("down", "{}", &[]).await, 503);
    harness.stack.postgres.restart().await.unwrap();
    assert_eq!(harness.post("back", "{}", &[]).await, 202);
    assert_eq!(harness.stored().await.pop().unwrap().0, "back");
}

#[tokio::test]
async fn gate_is_woken_but_never_waited_for() {
    let mut harness = Harness::start().await;
    let (woken, mut wakes) = tokio::sync::mpsc::unbounded_channel();
    let never_answer = move || {
        _ = woken.send(());
        std::future::pending::<()>()
    };
    let gate =
        axum::Router::new().route(&format!("/{GATE}/Wake"), axum::routing::post(never_answer));
    let bus = airlock_runtime::connect_bus(harness.stack.config(), Role::Gate).await.unwrap();
    let routes = tonic::service::Routes::from(gate);
    let _serving = bus.serve(routes, &[GATE], CancellationToken::new()).await.unwrap();
    assert_eq!(harness.post("first", "{}", &[]).await, 202);
    tokio::time::timeout(Duration::from_secs(120), wakes.recv()).await.unwrap().unwrap();

    harness.stack.nats.process().signal(airlock_local::Signal::KILL);
    harness.stack.service(Role::Ingest).restart().await.unwrap();
    assert_eq!(harness.post("without-a-bus", "{}", &[]).await, 202);
}
