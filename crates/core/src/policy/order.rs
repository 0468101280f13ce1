//! CEL leaves the order of a map's keys open, and this implementation's varies from one evaluation
//! to the next. `state.files.map(name, …)` would then make a proposal stale for no reason. So each
//! loop's range is passed through a function that sorts a map's keys and leaves a list alone.

use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::common::types::{CelList, CelMap, DYN_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

/// No policy can spell this name.
const IN_ORDER: &str = "@in_order";

pub(super) fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(IN_ORDER, "in_order", vec![DYN_TYPE], in_order)
}

pub(super) fn sort_ranges(root: &mut IdedExpr) {
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        match &mut node.expr {
            Expr::Call(call) => pending.extend(call.args.iter_mut().chain(call.target.as_deref_mut())),
            Expr::Select(select) => pending.push(&mut select.operand),
            Expr::List(list) => pending.extend(&mut list.elements),
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        pending.extend([&mut entry.key, &mut entry.value]);
                    }
                }
            }
            Expr::Comprehension(each) => {
                let args = vec![std::mem::take(&mut each.iter_range)];
                each.iter_range.expr = Expr::Call(CallExpr { func_name: IN_ORDER.into(), target: None, args });
                pending.extend([
                    &mut each.iter_range,
                    &mut each.accu_init,
                    &mut each.loop_cond,
                    &mut each.loop_step,
                    &mut each.result,
                ]);
            }
            _ => {}
        }
    }
}

fn in_order<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let range = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let Some(map) = range.downcast_ref::<CelMap<'_>>() else { return Ok(range) };
    let mut keys: Vec<_> = map.inner().keys().collect();
    keys.sort_unstable();
    Ok(CowVal::owned(CelList::from(keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect::<Vec<_>>())))
}
