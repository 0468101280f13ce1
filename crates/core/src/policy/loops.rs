//! Two things are added to every CEL loop, by rewriting the expression once it is parsed.
//!
//! A map's keys are visited in order. CEL leaves that open, and here it would vary from one
//! evaluation to the next, so that `state.files.map(name, …)` made a proposal stale for no reason.
//!
//! What goes into a list is weighed. `args.ids.map(id, args.text)` takes few steps, but could turn
//! a small request into more memory than an isolate has.

use std::cell::Cell;

use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::common::types::{CelList, CelMap, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

/// What one evaluation may put into lists.
pub const MAX_LIST_BYTES: usize = 12 << 20;
const MAX_DEPTH: usize = 100;
/// About what a value takes up beside its text.
const VALUE_BYTES: usize = 64;

// No policy can spell these names.
const IN_ORDER: &str = "@in_order";
pub(super) const WEIGHED: &str = "@weighed";

thread_local! {
    static ALLOWANCE: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(IN_ORDER, IN_ORDER, vec![DYN_TYPE], in_order)?;
    env.add_overload(WEIGHED, WEIGHED, vec![DYN_TYPE], weighed)
}

pub(super) fn begin_evaluation() {
    ALLOWANCE.set(MAX_LIST_BYTES);
}

/// Evaluation recurses, and the parser's own limit does not count a chain such as `1 + 1 + …`. So
/// this walk is also where an expression that is too deep is refused.
pub(super) fn rewrite(root: &mut IdedExpr) -> Result<(), String> {
    let mut level = vec![root];
    for _ in 0..MAX_DEPTH {
        level = level.into_iter().flat_map(rewritten_children).collect();
        if level.is_empty() {
            return Ok(());
        }
    }
    Err(format!("this expression is nested too deeply: more than {MAX_DEPTH} operations, one inside another"))
}

fn rewritten_children(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut node.expr {
        Expr::Call(call) => call.args.iter_mut().chain(call.target.as_deref_mut()).collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::List(list) => {
            list.elements.iter_mut().for_each(|element| pass_through(WEIGHED, element));
            list.elements.iter_mut().collect()
        }
        Expr::Map(map) => map.entries.iter_mut().flat_map(|entry| entry_parts(&mut entry.expr)).collect(),
        Expr::Struct(message) => message.entries.iter_mut().flat_map(|entry| entry_parts(&mut entry.expr)).collect(),
        Expr::Comprehension(each) => {
            pass_through(IN_ORDER, &mut each.iter_range);
            vec![&mut each.iter_range, &mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    }
}

fn entry_parts(entry: &mut EntryExpr) -> Vec<&mut IdedExpr> {
    match entry {
        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
        EntryExpr::StructField(field) => vec![&mut field.value],
    }
}

fn pass_through(function: &str, node: &mut IdedExpr) {
    let args = vec![std::mem::take(node)];
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
}

fn weighed<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let element = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let left = ALLOWANCE.get().checked_sub(weight(&*element));
    ALLOWANCE.set(left.unwrap_or(0));
    left.map(|_| element).ok_or_else(|| ExecutionError::function_error(WEIGHED, "too large"))
}

fn weight<'v>(value: &(dyn Val + 'v)) -> usize {
    let text = value.downcast_ref::<CelString<'_>>().map_or(0, |text| text.inner().len());
    let items =
        value.downcast_ref::<CelList<'_>>().into_iter().flat_map(|list| list.inner()).map(|item| weight(&**item));
    let members = value.downcast_ref::<CelMap<'_>>().into_iter().flat_map(|map| map.inner());
    items
        .chain(members.map(|(key, member)| weight(key.inner()) + weight(&**member)))
        .fold(VALUE_BYTES + text, usize::saturating_add)
}

fn in_order<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let range = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let Some(map) = range.downcast_ref::<CelMap<'_>>() else { return Ok(range) };
    let mut keys: Vec<_> = map.inner().keys().collect();
    keys.sort_unstable();
    Ok(CowVal::owned(CelList::from(keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect::<Vec<_>>())))
}
