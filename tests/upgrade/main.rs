//! Starts today's services on the database, configuration and keys of a released version, which was
//! stopped with every kind of work unfinished. `fixtures/README.md` lists that work.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod audit;
#[path = "../e2e/world/command.rs"]
mod command;
mod database;
mod github;
#[path = "../e2e/world/idle.rs"]
mod idle;
mod installation;
#[path = "../e2e/world/invariants.rs"]
mod invariants;
mod recording;
mod work;

use installation::Installation;
use recording::Recording;

#[tokio::test]
async fn the_work_of_0_1_0_goes_on_to_its_end() {
    let mut airlock = Installation::restore(Recording::read("0.1.0")).await;
    airlock.command(&["migrate"]).await;
    work::the_command_line_shows_the_old_tasks(&airlock).await;

    airlock.start().await;
    work::a_conversation_goes_on_with_its_files(&airlock).await;
    work::whatever_was_queued_is_published(&airlock).await;
    work::nothing_is_repeated_or_decided_by_itself(&airlock).await;
    work::the_old_approval_codes_work(&airlock).await;
    work::the_open_pull_request_gets_a_follow_up(&airlock).await;
    work::each_comment_is_posted_once(&airlock).await;
    audit::the_chain_verifies_across_the_upgrade(&airlock).await;
    airlock.finish().await;
}
