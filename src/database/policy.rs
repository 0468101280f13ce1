//! Policy versions, and the one that this isolate keeps compiled.

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sluice_core::json::{self, Object};
use sluice_core::policy::{Pins, Policy, Rulebook};
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Host, LogLine, Snapshot, within};

use super::Db;

/// A push holds everywhere within this time. Past it, writes wait for the version to be checked.
const TRUSTED_FOR: Span = Span::seconds(10);
/// From this age on one caller checks the version, while the others go on.
const RECHECK_AFTER: Span = Span::seconds(5);
const CHECK_PATIENCE: Span = Span::seconds(4);
const RETRY_AFTER: Span = Span::seconds(1);
const PART_BYTES: usize = 1 << 20;

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub version: u32,
    pub source: String,
    pub pushed_at: Timestamp,
    pub actor: String,
    pub restored_from: Option<u32>,
}

#[derive(Default)]
struct Cache {
    rulebook: Option<Rc<Rulebook>>,
    verified_at: Timestamp,
    /// Until when nobody else need check: one check is under way, or has just failed.
    left_until: Timestamp,
    failing: bool,
}

impl Db {
    pub(super) fn known_policy(&self) -> Snapshot {
        let now = self.platform.now();
        CACHE.with_borrow(|cache| Snapshot {
            rulebook: cache.rulebook.clone(),
            verified: now - cache.verified_at < TRUSTED_FOR,
        })
    }

    pub(super) async fn current_policy(&self) -> Snapshot {
        let started = self.platform.now();
        let to_check = CACHE.with_borrow_mut(|cache| {
            let age = started - cache.verified_at;
            let left_to_another = started < cache.left_until && (age < TRUSTED_FOR || cache.failing);
            (age >= RECHECK_AFTER && !left_to_another).then(|| {
                cache.left_until = started + CHECK_PATIENCE;
                cache.rulebook.clone()
            })
        });
        if let Some(known) = to_check {
            let checked = within(&*self.platform, CHECK_PATIENCE, self.newer_than(known.as_deref())).await;
            match checked.unwrap_or_else(|| Err("the database did not answer".into())) {
                Ok(newer) => remember(newer, started),
                Err(fault) => {
                    self.platform.log(&LogLine::fault("policy", None, fault));
                    CACHE.with_borrow_mut(|cache| {
                        (cache.failing, cache.left_until) = (true, self.platform.now() + RETRY_AFTER)
                    });
                }
            }
        }
        self.known_policy()
    }

    /// One version with its pins, or the newest.
    pub async fn policy_version(&self, version: Option<u32>) -> Result<Option<(Version, Pins)>, String> {
        assemble(self.read_version(version, None).await?)
    }

    /// Stores the next version, which holds in this isolate at once. False if another push took
    /// its number first.
    pub async fn push_policy(&self, version: &Version, policy: Policy, pins: Pins) -> Result<bool, String> {
        let Version { version: number, source, pushed_at, actor, restored_from } = version;
        let mut statements = vec![(
            "INSERT INTO policies VALUES (?, ?, ?, ?, ?)",
            vec![json!(number), json!(source), json!(pushed_at), json!(actor), json!(restored_from)],
        )];
        let text = json::write(&pins);
        for (index, part) in json::parts(&text, PART_BYTES).enumerate() {
            statements
                .push(("INSERT INTO policy_pins VALUES (?, ?, ?)", vec![json!(number), json!(index), json!(part)]));
        }
        match self.batch(&statements).await {
            Err(fault) if fault.contains("UNIQUE constraint") => return Ok(false),
            stored => stored?,
        }
        remember(Some(Rulebook::new(*number, policy, pins, |name| self.platform.variable(name))), self.platform.now());
        Ok(true)
    }

    /// The newest version, unless `known` is that, with the secrets as they now are.
    async fn newer_than(&self, known: Option<&Rulebook>) -> Result<Option<Rulebook>, String> {
        let variable = |name: &str| self.platform.variable(name);
        let known = known.filter(|known| known.secrets == known.policy.secret_values(variable));
        let known = known.and_then(|known| known.version);
        let rows = self.read_version(None, known).await?;
        if rows.first().is_some_and(|row| row.get("version") == Some(&json!(known))) {
            return Ok(None);
        }
        let Some((Version { version, source, .. }, pins)) = assemble(rows)? else {
            return Ok(Some(Rulebook::default()));
        };
        let policy =
            Policy::parse(&source).map_err(|problem| format!("policy version {version} is unreadable: {problem}"))?;
        Ok(Some(Rulebook::new(version, policy, pins, variable)))
    }

    /// One row for each part of the version's pins, with the source on the first. A version that
    /// is `known` comes as one row, with neither.
    async fn read_version(&self, version: Option<u32>, known: Option<u32>) -> Result<Vec<Object>, String> {
        let sql =
            "SELECT p.version, pushed_at, actor, restored_from, text, CASE WHEN part = 0 THEN source END AS source
            FROM policies p LEFT JOIN policy_pins pins ON pins.version = p.version AND p.version IS NOT ?2
            WHERE p.version = coalesce(?1, (SELECT max(version) FROM policies)) ORDER BY part";
        self.rows(sql, &[json!(version), json!(known)]).await
    }
}

fn assemble(rows: Vec<Object>) -> Result<Option<(Version, Pins)>, String> {
    let pins: String = rows.iter().filter_map(|row| row.get("text")?.as_str()).collect();
    let whole = |first: Object| Ok((serde_json::from_value(first.into())?, serde_json::from_str(&pins)?));
    rows.into_iter()
        .next()
        .map(whole)
        .transpose()
        .map_err(|error: serde_json::Error| format!("a policy version is unreadable: {error}"))
}

/// A check that began before the cache was last verified may have read an older version.
fn remember(newer: Option<Rulebook>, as_of: Timestamp) {
    CACHE.with_borrow_mut(|cache| {
        let later = newer
            .as_ref()
            .is_some_and(|newer| cache.rulebook.as_ref().is_none_or(|known| newer.version > known.version));
        if later || as_of > cache.verified_at {
            let rulebook = newer.map(Rc::new).or(cache.rulebook.take());
            *cache = Cache { rulebook, verified_at: as_of.max(cache.verified_at), ..Cache::default() };
        }
    });
}
