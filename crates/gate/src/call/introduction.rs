//! What an upstream is told beside a call: who is calling, and what their client takes.

use serde_json::json;
use sluice_core::json::Object;
use sluice_core::protocol::{Era, LogLevel, header, meta};

use super::Call;
use super::converse::Manner;
use crate::random;

impl Call<'_> {
    pub(super) fn rest_headers(&self, manner: &Manner) -> impl Iterator<Item = (String, String)> {
        let caller = self.caller(manner).into_iter().map(|(name, value)| (rest_header(name), header::encode(&value)));
        caller.chain([("traceparent".into(), self.traceparent())])
    }

    pub(super) fn meta(&self, manner: &Manner, upstream_era: Era) -> Object {
        let client = &self.at.client;
        let caller =
            self.caller(manner).into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect::<Object>();
        let mut meta = Object::from_iter([
            (meta::CALLER.into(), caller.into()),
            ("traceparent".into(), self.traceparent().into()),
        ]);
        let heard = client.takes_stream && !matches!(manner, Manner::Silent);
        meta.extend(client.progress_token.clone().filter(|_| heard).map(|token| (meta::PROGRESS_TOKEN.into(), token)));
        if upstream_era == Era::Stateless {
            // An older client's level is looked up only when there is a message to filter.
            let level = if client.era == Era::Handshake { Some(LogLevel::Debug) } else { client.log_level };
            meta.extend(level.filter(|_| heard).map(|level| (meta::LOG_LEVEL.into(), json!(level))));
            meta.extend(
                matches!(manner, Manner::Read(_))
                    .then(|| (meta::CAPABILITIES.into(), client.capabilities.clone().into())),
            );
        }
        meta
    }

    /// What the upstream is told of who is calling.
    fn caller(&self, manner: &Manner) -> Vec<(&'static str, String)> {
        let row = self.ticket.row();
        let idempotency_key =
            matches!(manner, Manner::Write).then(|| row.proposal_id.as_ref().unwrap_or(&row.request_id));
        let facts = [
            ("key_id", Some(&row.key_id)),
            ("tenant", row.tenant.as_ref()),
            ("request_id", Some(&row.request_id)),
            ("proposal_id", row.proposal_id.as_ref()),
            ("approver", row.actor.as_ref()),
            ("idempotency_key", idempotency_key),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?.clone()))).collect()
    }

    fn traceparent(&self) -> String {
        let trace_id = self.ticket.row().trace_id.as_deref().unwrap_or_default();
        format!("00-{trace_id}-{}-01", hex::encode(random::<8>(&*self.gate.host)))
    }
}

fn rest_header(fact: &str) -> String {
    let name = fact.replace('_', "-");
    if name == "idempotency-key" { name } else { format!("sluice-{name}") }
}
