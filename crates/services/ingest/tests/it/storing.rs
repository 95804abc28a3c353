use std::time::Duration;

use airlock_config::Role;
use airlock_runtime::access::GATE;
use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::door::Door;

#[tokio::test]
async fn json_and_forms_are_stored_as_json_and_once() {
    let door = Door::open().await;
    let json = "{ \"body\": \"1 + 1 & 🎉 \\u0000\" }";
    let form =
        form_urlencoded::Serializer::new(String::new()).append_pair("payload", json).finish();
    assert_eq!(door.post("json", json, &[]).await, 202);
    assert_eq!(
        door.post("form", &form, &[("content-type", "application/x-www-form-urlencoded")]).await,
        202
    );
    assert_eq!(door.post("json", "{}", &[]).await, 202);
    assert_eq!(door.stored().await, ["json", "form"].map(|guid| (guid.into(), json.into())));

    let traces = "select count(distinct traceparent) from deliveries where traceparent like '00-%'";
    let traces: i64 = sqlx::query_scalar(traces).fetch_one(door.stack.pool()).await.unwrap();
    assert_eq!(traces, 2);

    let burst: Vec<_> = (0..200).map(|number| (number / 2).to_string()).collect();
    let statuses = join_all(burst.iter().map(|guid| door.post(guid, guid, &[]))).await;
    assert_eq!(statuses, [202; 200]);
    let stored = door.stored().await;
    assert_eq!(stored.len(), 102);
    assert!(stored[2..].iter().all(|(guid, body)| guid == body));
}

#[tokio::test]
async fn what_postgres_does_not_take_is_a_server_error() {
    let mut door = Door::open().await;
    let mut blocker = door.stack.pool().begin().await.unwrap();
    sqlx::query("lock table deliveries").execute(&mut *blocker).await.unwrap();
    assert_eq!(door.post("stuck", "{}", &[]).await, 503);
    blocker.rollback().await.unwrap();

    door.stack.postgres.stop().await;
    assert_eq!(door.post("down", "{}", &[]).await, 503);
    door.stack.postgres.restart().await.unwrap();
    assert_eq!(door.post("back", "{}", &[]).await, 202);
    assert_eq!(door.stored().await.pop().unwrap().0, "back");
}

#[tokio::test]
async fn gate_is_woken_but_never_waited_for() {
    let mut door = Door::open().await;
    let (woken, mut wakes) = tokio::sync::mpsc::unbounded_channel();
    let never_answer = move || {
        _ = woken.send(());
        std::future::pending::<()>()
    };
    let gate =
        axum::Router::new().route(&format!("/{GATE}/Wake"), axum::routing::post(never_answer));
    let bus = door.stack.bus_as(Role::Gate).await.unwrap();
    let routes = tonic::service::Routes::from(gate);
    let _serving = bus.serve(routes, &[GATE], CancellationToken::new()).await.unwrap();
    assert_eq!(door.post("first", "{}", &[]).await, 202);
    tokio::time::timeout(Duration::from_secs(120), wakes.recv()).await.unwrap().unwrap();

    door.stack.nats.process().signal(airlock_local::Signal::KILL);
    door.stack.service(Role::Ingest).restart().await.unwrap();
    assert_eq!(door.post("without-a-bus", "{}", &[]).await, 202);
}
