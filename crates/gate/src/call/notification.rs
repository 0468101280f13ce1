//! Progress and log messages, passed on as they come to a client that asked for them.

use serde_json::Value;
use sluice_core::json;
use sluice_core::protocol::{Answer, Era, LogLevel, meta};
use sluice_core::refusal::{Code, Refusal};
use sluice_core::time::Span;
use sluice_screen::{Kind, Rules};

use super::Call;
use super::converse::Manner;

impl Call<'_> {
    pub(super) fn set_log_level(&self) -> Result<Answer, Refusal> {
        let level =
            self.request.params.get("level").and_then(|level| serde_json::from_value::<LogLevel>(level.clone()).ok());
        let level = level.ok_or_else(|| Code::InvalidParams.because("`level` is not a log level."))?;
        self.gate
            .account(|account| account.keep_note(&log_note(&self.at.client.session), &level, self.now() + Span::DAY))?;
        Ok(Answer::empty())
    }

    pub(super) fn pass_notification(&mut self, method: &str, params: &str, rules: &Rules, manner: &Manner) {
        let client = &self.at.client;
        let field = |name: &str| json::parse(params).ok()?.get_mut(name).map(Value::take);
        let method = match method {
            _ if matches!(manner, Manner::Silent) || !client.takes_stream => return,
            "notifications/progress"
                if client.progress_token.is_some() && field(meta::PROGRESS_TOKEN) == client.progress_token =>
            {
                "notifications/progress"
            }
            "notifications/message"
                if self.log_level().is_some_and(|least| {
                    field("level").and_then(|level| serde_json::from_value(level).ok()) >= Some(least)
                }) =>
            {
                "notifications/message"
            }
            _ => return,
        };
        if let Ok(params) = self.screen.message(rules, params, Kind::Notification) {
            self.line.notify(method, params);
        }
    }

    /// The least severe log message that the client wants.
    fn log_level(&self) -> Option<LogLevel> {
        let client = &self.at.client;
        match client.era {
            Era::Stateless => client.log_level,
            Era::Handshake => {
                self.gate.account(|account| account.note(&log_note(&client.session))).ok()?.or(Some(LogLevel::Info))
            }
        }
    }
}

fn log_note(session: &str) -> String {
    format!("log/{}", json::digest(&session.into()))
}
