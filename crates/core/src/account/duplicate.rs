//! Agents retry by themselves, so every write leaves a keyed digest of its tool and arguments, and
//! the same write again is refused unless the agent says that it means it.

use serde::{Deserialize, Serialize};

use super::{Account, StoreError};
use crate::audit::{Outcome, Row};
use crate::builtin::REPEAT_OF;
use crate::decide::Plan;
use crate::json;
use crate::keyring::Purpose;
use crate::refusal::{Code, Refusal};
use crate::time::{Span, Timestamp};

/// A write that may go ahead, and what is known of the same write before it.
pub(super) struct Write {
    digest: String,
    trace: Trace,
}

#[derive(Default, Serialize, Deserialize)]
struct Trace {
    /// Changes with each sending, so that one refusal allows one repeat.
    repeat_of: String,
    running: u32,
    /// In milliseconds: how long a success is remembered.
    window: u64,
    /// Of the sendings that have ended, the one that is remembered longest.
    last: Option<Ended>,
}

#[derive(Serialize, Deserialize)]
struct Ended {
    outcome: Outcome,
    at: Timestamp,
    until: Timestamp,
    proposal_id: Option<String>,
}

impl Account {
    /// None for a call that needs no such guard.
    pub(super) fn check_duplicate(&self, plan: &Plan<'_>, row: &Row, now: Timestamp) -> Result<Option<Write>, Refusal> {
        let tool = plan.guarded.tool;
        if !tool.writes() || tool.idempotent {
            return Ok(None);
        }
        // An argument that is bound to a version or to the time would make every repeat look new.
        let varies = |name: &str| tool.bind.get(name).is_some_and(|bound| bound.uses("state") || bound.uses("now"));
        let members = plan.arguments.as_object().into_iter().flatten().filter(|(name, _)| !varies(name));
        let arguments = json::digest(&members.map(|(name, value)| (name.clone(), json::digest(value))).collect());
        let parts =
            [plan.guarded.name.as_bytes(), row.tenant.as_deref().unwrap_or_default().as_bytes(), arguments.as_bytes()];
        // A write from before the secret was rotated is still known, under its old digest.
        let mut digests = self.keyring.signatures(Purpose::WriteDigest, &parts).map(hex::encode);
        let known = digests.find_map(|digest| {
            self.records.get(&key(&digest)).map(|trace| Some(Write { digest, trace: trace? })).transpose()
        });
        let fresh =
            || Write { digest: hex::encode(self.keyring.sign(Purpose::WriteDigest, &parts)), trace: Trace::default() };
        let mut write = known.transpose()?.unwrap_or_else(fresh);
        write.trace.last.take_if(|last| last.until <= now);
        match write.trace.refusal(plan.guarded.name).filter(|_| plan.repeat_of.as_ref() != Some(&write.trace.repeat_of))
        {
            Some(refusal) => Err(refusal),
            None => Ok(Some(write)),
        }
    }

    pub(super) fn start_write(&mut self, Write { digest, trace }: Write, row: &Row, window: Span) -> String {
        let trace =
            Trace { repeat_of: row.request_id.clone(), running: trace.running + 1, window: window.0, last: trace.last };
        self.records.put(&key(&digest), &trace, None);
        digest
    }

    pub(super) fn settle_write(&mut self, digest: &str, row: &Row, now: Timestamp) -> Result<(), StoreError> {
        let mut trace: Trace = self.records.get(&key(digest))?.unwrap_or_default();
        trace.running = trace.running.saturating_sub(1);
        let remembered = match row.outcome {
            Outcome::Ok => Span(trace.window),
            Outcome::Unknown => Span::DAY.max(Span(trace.window)),
            Outcome::Error | Outcome::Refused => Span(0),
        };
        let ended =
            Ended { outcome: row.outcome, at: row.at, until: now + remembered, proposal_id: row.proposal_id.clone() };
        trace.last =
            trace.last.into_iter().chain([ended]).filter(|ended| ended.until > now).max_by_key(|ended| ended.until);
        match (trace.running, &trace.last) {
            (0, None) => self.records.delete(&key(digest)),
            (0, Some(last)) => self.records.put(&key(digest), &trace, Some(last.until)),
            _ => self.records.put(&key(digest), &trace, None),
        }
        Ok(())
    }
}

impl Trace {
    fn refusal(&self, tool: &str) -> Option<Refusal> {
        let first = match &self.last {
            _ if self.running > 0 => "is still running. Wait, and then check its effect with a read tool".to_owned(),
            Some(last) => {
                let proposal = last.proposal_id.as_ref().map(|id| format!(" as proposal {id}")).unwrap_or_default();
                let outcome = if last.outcome == Outcome::Ok {
                    "succeeded"
                } else {
                    "its outcome is unknown. Check with a read tool whether it happened"
                };
                format!("was sent at {}{proposal} and {outcome}", last.at)
            }
            None => return None,
        };
        let mut refusal = Code::DuplicateWrite.because(format!(
            "The same write {first}. It was not sent again. Only if the user wants it done twice, call `{tool}` again with \"{REPEAT_OF}\": \"{}\".",
            self.repeat_of
        ));
        let outcome = self
            .last
            .as_ref()
            .filter(|_| self.running == 0)
            .map_or("running", |last| if last.outcome == Outcome::Ok { "succeeded" } else { "unknown" });
        refusal.details = vec![("outcome", outcome.to_owned()), ("repeat_of", self.repeat_of.clone())];
        Some(refusal)
    }
}

fn key(digest: &str) -> String {
    format!("write/{digest}")
}
