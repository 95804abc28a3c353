use std::time::Duration;

use airlock_toolbox::layer::END;
use futures::FutureExt as _;

use super::*;

const BYTES: u64 = END.len() as u64;

async fn draft(store: &LayerStore) -> Draft {
    store.import(&END[..], BYTES).await.unwrap()
}

async fn put(store: &LayerStore, key: &str, record: &str) -> Layer {
    draft(store).await.keep(&Digest::of(key), record.to_owned()).await.unwrap()
}

async fn record(store: &LayerStore, key: &str) -> Option<String> {
    Some(store.get(&Digest::of(key)).await?.record().to_owned())
}

/// A process that another test is starting holds this one's locks until it has called `exec`.
async fn evicted(store: &LayerStore, max_bytes: u64, wanted: impl Fn(&[Digest]) -> bool) {
    let mut all = Vec::new();
    let evicting = async {
        while !wanted(&all) {
            all.extend(store.evict_down_to(max_bytes));
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), evicting).await.expect("others were evicted");
}

#[tokio::test]
async fn the_layer_used_longest_ago_goes_unless_it_is_in_use() {
    let folder = tempfile::tempdir().unwrap();
    let [store, other] = [(); 2].map(|()| LayerStore::at(folder.path()).unwrap());
    let in_use = put(&store, "in use", "").await;
    drop(put(&store, "used again", "kept").await);
    let idle = put(&store, "idle", "").await.id().clone();
    assert_eq!(record(&other, "used again").await.unwrap(), "kept");

    assert_eq!(other.evict_down_to(3 * BYTES), []);
    evicted(&other, 2 * BYTES, |all| all == std::slice::from_ref(&idle)).await;
    evicted(&other, 0, |all| all.len() == 1).await;
    assert_eq!(other.get(&Digest::of("in use")).await, Some(in_use));
}

#[tokio::test]
async fn a_new_build_replaces_the_old_one_whose_users_go_on() {
    let folder = tempfile::tempdir().unwrap();
    let store = LayerStore::at(folder.path()).unwrap();
    let old = put(&store, "key", "old").await;
    drop(put(&store, "key", "new").await);
    assert_eq!(store.evict_down_to(u64::MAX), []);
    old.unpack().await.unwrap();

    let id = old.id().clone();
    drop(old);
    evicted(&store, u64::MAX, |all| all == std::slice::from_ref(&id)).await;
    assert_eq!(record(&store, "key").await.unwrap(), "new");
}

#[tokio::test]
async fn what_is_refused_dropped_or_abandoned_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let store = LayerStore::at(folder.path()).unwrap();
    assert!(store.import(&[1; 2048][..], 2048).await.is_err());
    assert!(store.import(&END[..], BYTES - 1).await.is_err());
    drop(draft(&store).await);
    assert_eq!(store.listing().count(), 0);

    let slow = draft(&store).await;
    fs::create_dir(folder.path().join("draft-of-a-dead-runner")).unwrap();
    for found in store.listing() {
        File::open(found.path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    store.evict_down_to(0);
    assert_eq!(store.listing().count(), 1);
    slow.keep(&Digest::of("key"), String::new()).await.unwrap();
}

#[tokio::test]
async fn one_key_is_built_by_one_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let [store, other] = [(); 2].map(|()| LayerStore::at(folder.path()).unwrap());
    let key = Digest::of("key");
    let first = store.lock(&key).await.unwrap();
    assert!(other.try_lock(&Digest::of("another")).unwrap().is_some());
    let mut second = std::pin::pin!(other.lock(&key));
    assert!((&mut second).now_or_never().is_none());
    drop(first);
    let _second = second.await.unwrap();
    assert!(store.try_lock(&key).unwrap().is_none());
}
