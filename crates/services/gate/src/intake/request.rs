//! A request for work becomes a run: of a new task, or of the task whose pull request it was made on.

use airlock_domain::{Person, TaskId, UserId};
use airlock_policy::Rule;
use airlock_policy::admission::Decision;
use airlock_policy::admission::Trigger;
use airlock_policy::briefing::{self, Author, Briefing, Post, Sources};
use airlock_policy::event::{EventKind, Verdict};
use airlock_policy::order;
use airlock_proto::v1;
use airlock_report::Notice;
use airlock_proto::{Fault, required};
use airlock_run::{Kind, Origin};
use airlock_runtime::clients::within;
use airlock_store::tables::runs::NewRun;
use airlock_store::tables::tasks::{self, NewTask};
use chrono::DateTime;

use super::case::Case;
use super::confirm::Confirmed;
use super::lanes::Next;
use crate::context::{PUBLISHER_LIMIT, Result, Tx};
use crate::{follow_up, runs};

/// Everything that a new run is made from.
pub(super) struct Work<'a> {
    confirmed: &'a Confirmed,
    requester: &'a Person,
    rules: &'a [&'a Rule],
    briefing: Briefing,
    kind: Kind,
}

/// A cap that is in the way.
pub(super) struct Capped {
    pub(super) reason: &'static str,
    notice: Notice,
}

impl Capped {
    pub(super) fn follow_ups(case: &Case<'_>) -> Self {
        Self {
            reason: "follow-up-limit",
            notice: Notice::FollowUpLimit { limit: case.policy.daily.follow_ups_per_task },
        }
    }

    pub(super) async fn refuse(self, case: &Case<'_>, mut tx: Tx) -> Result<Next> {
        case.answer(&mut tx, self.notice).await?;
        case.finish(tx, Verdict::Rejected, self.reason).await
    }
}

pub(super) async fn admit(
    case: &Case<'_>,
    confirmed: &Confirmed,
    requester: &Person,
    trigger: Trigger,
) -> Result<Next> {
    let work = Work::gather(case, confirmed, requester, &[]).await?;
    let mut tx = case.begin().await?;
    if !case.use_up(&mut tx, &case.act_of_sender()).await? {
        return case.duplicate(tx).await;
    }
    case.react(&mut tx).await?;
    match work.enqueue(case, &mut tx, Origin::Request(trigger)).await? {
        Ok(_) => case.finish(tx, Verdict::Accepted, trigger.as_str()).await,
        Err(capped) => capped.refuse(case, tx).await,
    }
}

impl<'a> Work<'a> {
    /// Reads the thread, and freezes what the model will see of it.
    pub(super) async fn gather(
        case: &Case<'_>,
        confirmed: &'a Confirmed,
        requester: &'a Person,
        rules: &'a [&'a Rule],
    ) -> Result<Self> {
        let (event, bot) = (&case.event, &case.config.github.bot);
        let author = match event.topic.task {
            Some(_) => Author::Airlock,
            None => confirmed.thread_author().clone(),
        };
        let sources =
            Sources { rules, ..read(case, requester, confirmed.repository_name(), author).await? };
        let merges_base =
            matches!(case.decide(confirmed.access()), Decision::Accept(_, Trigger::Update));
        let briefing = match merges_base {
            true => briefing::for_update(&sources, case.policy),
            false => briefing::compose(&sources, case.policy),
        };
        // Where no other base is allowed, "parse it with base: 16" is a request like any other.
        let may_name_a_base = !case.policy.base_branches.is_empty();
        let written = event.written().filter(|_| may_name_a_base);
        let wanted_base = written.and_then(|text| order::named_base(text, bot));
        let kind = match event.topic.task {
            Some(_) if merges_base => Kind::Update { wanted_base },
            Some(_) => {
                let review_threads = briefing.review_threads.iter().copied().collect();
                Kind::FollowUp { wanted_base, review_threads }
            }
            None => Kind::Change { wanted_base },
        };
        Ok(Self { confirmed, requester, rules, briefing, kind })
    }

    pub(super) async fn enqueue(
        &self,
        case: &Case<'_>,
        tx: &mut Tx,
        origin: Origin,
    ) -> Result<Result<TaskId, Capped>> {
        let Self { confirmed, requester, rules, briefing, kind } = self;
        let (thread, limit) = (case.event.thread, case.policy.daily.tasks_per_thread);
        let task = match &case.event.topic.task {
            Some(task) if follow_up::has_room(tx, task, case.policy).await? => task.clone(),
            Some(_) => return Ok(Err(Capped::follow_ups(case))),
            None if tasks::started_today(&mut **tx, thread).await? >= limit.into() => {
                return Ok(Err(Capped {
                    reason: "thread-limit",
                    notice: Notice::ThreadLimit { limit },
                }));
            }
            None => {
                let (trigger, title) = (&case.act_of_sender().name(), &case.event.topic.title);
                let repository_name = confirmed.repository_name();
                tasks::create(
                    &mut **tx,
                    NewTask { thread, trigger, repository_name, title, requester, rules },
                )
                .await?
            }
        };
        runs::enqueue(
            case.gate,
            tx,
            NewRun { task: &task, thread, requester, origin, kind, briefing },
        )
        .await?;
        Ok(Ok(task))
    }
}

/// Has publisher read the case's thread.
pub(super) async fn read<'a>(
    case: &'a Case<'_>,
    requester: &'a Person,
    repository: &'a str,
    thread_author: Author,
) -> Result<Sources<'a>> {
    let event = &case.event;
    let page = case.config.github.repository_url(repository);
    let linked = briefing::linked_comments(event.written().unwrap_or_default(), &page);
    let request = v1::ReadThreadRequest {
        thread: Some(event.thread.into()),
        review_id: match event.kind {
            EventKind::Reviewed { id, .. }
            | EventKind::CommentedInline { review: Some(id), .. } => id,
            _ => 0,
        },
        linked: linked.into_iter().map(Into::into).collect(),
        review_threads: event.topic.is_pull_request && event.post().is_some(),
    };
    let mut publisher = case.gate.publisher.clone();
    let thread = publisher.read_thread(within(PUBLISHER_LIMIT, request)).await?.into_inner();
    let posts = |posts: Vec<v1::Post>| posts.into_iter().map(post).collect::<Result<_, _>>();
    Ok(Sources {
        event,
        requester,
        repository,
        title_author: thread_author.clone().edited_if(thread.title_edited_by_others),
        thread_author: thread_author.edited_if(thread.body_edited_by_others),
        rules: &[],
        comments: posts(thread.comments)?,
        review: posts(thread.review)?,
        linked: posts(thread.linked)?,
        review_threads: posts(thread.review_threads)?,
        writers: thread
            .writers
            .iter()
            .map(|id| airlock_proto::parse::<UserId>(id))
            .collect::<Result<_, _>>()?,
    })
}

fn post(post: v1::Post) -> Result<Post, Fault> {
    let time = |seconds| required(DateTime::from_timestamp(seconds, 0), "time");
    Ok(Post {
        subject: required(post.subject, "subject")?.try_into()?,
        author: match post.author {
            _ if post.ours => Author::Airlock,
            Some(person) if !post.by_bot => {
                Author::Person(person.try_into()?).edited_if(post.edited_by_others)
            }
            _ => Author::Other,
        },
        text: post.text,
        created_at: time(post.created_at)?,
        updated_at: time(post.updated_at)?,
        review_thread: Some(post.review_thread).filter(|&root| root != 0),
        code: (!post.path.is_empty()).then_some((post.path, post.diff_hunk)),
    })
}
