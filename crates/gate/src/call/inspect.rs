//! Inspection: reading the state that a call's rules are about, through a read tool of the policy.

use serde_json::{Value, json};
use sluice_core::audit::{Action, Outcome, Row};
use sluice_core::decide::{Arguments, Plan, argument_names};
use sluice_core::json;
use sluice_core::policy::{Effect, Guarded};
use sluice_core::protocol::Verdict;
use sluice_core::protocol::upstream::Reply;
use sluice_core::refusal::{Code, Refusal};
use sluice_screen::Occasion;

use super::Call;
use super::converse::Manner;

const QUOTED_CHARS: usize = 1000;

impl<'a> Call<'a> {
    /// The tool's `state`, if it has an `inspect`. All that the inspecting tool would hide in it
    /// is hidden from here on.
    pub(super) async fn inspect(
        &mut self,
        guarded: Guarded<'a>,
        arguments: &Arguments,
    ) -> Result<Option<Value>, Refusal> {
        let Some(plan) = self.situation().inspection(guarded, arguments)? else { return Ok(None) };
        let inspector = plan.guarded;
        let failed = |why: &str| {
            Code::InspectFailed.because(format!(
                "The current state could not be read with `{}`, so `{}` was not sent. {why}",
                inspector.name, guarded.name
            ))
        };
        let reply = self.read_state(plan).await.map_err(|refusal| match refusal.code {
            Code::UpstreamUnavailable | Code::ResultTooLarge | Code::InputRefused => failed(&refusal.message),
            _ => refusal,
        })?;
        let (Reply::Result(text) | Reply::Error(text)) = &reply;
        let result = json::parse(text).map_err(|error| failed(&format!("Its reply is not usable JSON: {error}.")))?;
        let said = match &reply {
            Reply::Result(_) if result.get("isError") != Some(&Value::Bool(true)) => {
                let state = state_in(result);
                self.screen.learn(&inspector.tool.rules, &state);
                return Ok(Some(state));
            }
            Reply::Result(_) if guarded.tool.inspect.as_ref().is_some_and(|inspect| inspect.missing_ok) => {
                return Ok(Some(Value::Null));
            }
            Reply::Result(text) => text.clone(),
            Reply::Error(_) => {
                json!({"content": [{"type": "text", "text": result.get("message").map(json::plain)}]}).to_string()
            }
        };
        let screened = self.screen.tool_result(&inspector.tool.rules, &said, Occasion::Read).ok();
        let quote = screened.and_then(|said| json::parse(said.json()).ok()).map(|said| text_in(&said));
        // Cutting the quote would cut its fence.
        let quote = quote
            .filter(|quote| quote.chars().nth(QUOTED_CHARS).is_none())
            .unwrap_or_else(|| "(too much to quote)".into());
        Err(failed(&format!("Check the arguments, or try again later. It answered: {quote}")))
    }

    /// A sensitive read leaves its own row first, as it would if the agent had called it.
    async fn read_state(&mut self, plan: Plan<'a>) -> Result<Reply, Refusal> {
        let (gate, policy, inspector) = (self.gate, &self.rulebook.policy, plan.guarded);
        let link = self.connect_for(inspector, &plan.arguments).await?;
        self.recheck(false, |situation| situation.access(inspector))?;
        if inspector.tool.effect == Effect::Read {
            let permit = gate.account(|account| account.authorize(self.ticket, plan, None, policy, gate.host.now()))?;
            return self.carry_out(permit, link, Manner::Silent).await?.into_reply();
        }
        let row = Row {
            at: self.now(),
            tool: inspector.name.to_owned(),
            action: Action::Query,
            argument_names: argument_names(&self.screen, &plan.arguments),
            labels: self.situation().labels(inspector, &mut self.screen, &plan.arguments, None),
            ..self.ticket.row().clone()
        };
        let mut ticket = gate.account(|account| Ok::<_, Refusal>(account.side_ticket(row)))?;
        let reply = match gate.account(|account| account.authorize(&mut ticket, plan, None, policy, gate.host.now())) {
            Ok(permit) => self.carry_out(permit, link, Manner::Silent).await.and_then(|heard| heard.into_reply()),
            Err(refusal) => Err(refusal),
        };
        let verdict = match &reply {
            Ok(reply) if reply.is_failure() => Verdict::new(Outcome::Error, "tool_error"),
            Ok(_) => Verdict::OK,
            Err(refusal) => Verdict::from(refusal),
        };
        gate.finish(ticket, &verdict).await?;
        reply
    }
}

/// A result's structured content, else its text as JSON, else `{"text": …}`.
fn state_in(mut result: Value) -> Value {
    result.get_mut("structuredContent").map(Value::take).filter(|state| !state.is_null()).unwrap_or_else(|| {
        let text = text_in(&result);
        json::parse(&text).unwrap_or_else(|_| json!({"text": text}))
    })
}

fn text_in(result: &Value) -> String {
    let blocks = result.get("content").and_then(Value::as_array).into_iter().flatten();
    let texts = blocks.filter_map(|block| block.get("text").or_else(|| block.get("resource")?.get("text"))?.as_str());
    texts.collect::<Vec<_>>().join("\n")
}
