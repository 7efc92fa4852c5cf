//! Translates what a debugger sees at the stops and calls of a function.
//!
//! A scene copies its values to memory that only the debugger reads. Its variables are in a lexical block of their own,
//! which holds only the stop or the calls, so no instruction is in their scope while the copies are out of date.

use std::ptr::from_ref;

use bide_lir::{BlockId, Body, Inst, Module, Op, Scene, Trail, Type, Variable};
use cranelift_entity::SecondaryMap;
use inkwell::values::{BasicValueEnum, PointerValue};
use rustc_hash::FxHashMap;

use crate::body::{Built, Translator};
use crate::debug::Node;

/// The trail of the latest scene, if that is for a call.
type Latest = Option<*const Trail>;

#[derive(Default)]
pub(crate) struct Scenes<'c> {
    /// What all the paths to each block agree on. A fragment may begin in the middle of an inlined call, where no
    /// copies have been made.
    at_start: SecondaryMap<BlockId, Option<Latest>>,
    latest: Latest,
    /// The lexical block of the scene for each call.
    of_calls: FxHashMap<*const Trail, Node>,
    homes: FxHashMap<*const Variable, PointerValue<'c>>,
}

impl Scenes<'_> {
    pub fn new(lir: &Module, body: &Body) -> Self {
        let (mut scenes, mut work) = (Scenes::default(), Vec::new());
        work.extend(lir.folder.is_some().then_some((BlockId::from_u32(0), None)));
        while let Some((block, arriving)) = work.pop() {
            let known = scenes.at_start[block];
            let agreed = arriving.filter(|_| known.is_none_or(|known| known == arriving));
            if known != Some(agreed) {
                scenes.at_start[block] = Some(agreed);
                let leaving = body.blocks[block].insts.iter().fold(agreed, after);
                work.extend(body.blocks[block].end.targets().map(|target| (target, leaving)));
            }
        }
        scenes
    }

    pub fn enter(&mut self, block: BlockId) {
        self.latest = self.at_start[block].flatten();
    }
}

fn after(before: Latest, inst: &Inst) -> Latest {
    match inst.op {
        Op::Describe(scene) => for_call(scene, inst.trail),
        _ => before,
    }
}

fn for_call(scene: &Scene, trail: Option<&'static Trail>) -> Latest {
    trail.filter(|_| !scene.is_stop).map(from_ref)
}

impl<'c> Translator<'_, 'c> {
    pub fn describe(&mut self, scene: &'static Scene, trail: &'static Trail, values: &[BasicValueEnum<'c>]) -> Built {
        self.scenes.latest = for_call(scene, Some(trail));
        let mut values = values.iter();
        let mut homes = Vec::new();
        for &(variable, has_value) in &scene.variables {
            let home = has_value.then(|| self.home(variable)).transpose()?;
            homes.push(home);
            let Some(home) = home else { continue };
            for (&offset, &value) in variable.offsets.as_deref().unwrap_or(&[0]).iter().zip(&mut values) {
                self.builder.build_store(self.displace(home, offset as i32)?, value)?.set_alignment(1)?;
            }
        }
        if self.scenes.of_calls.contains_key(&from_ref(trail)) {
            return Ok(());
        }
        let (scope, block) = (self.debug.lexical_block(trail), self.builder.get_insert_block().expect("a block"));
        for (&(variable, _), home) in scene.variables.iter().zip(homes) {
            self.debug.declare(variable, scope, home, block);
        }
        if !scene.is_stop {
            self.scenes.of_calls.insert(from_ref(trail), scope);
            return Ok(());
        }
        self.debug.locate_stop(&self.builder, trail, scope, block);
        let ty = self.context.void_type().fn_type(&[], false);
        let nop = self.context.create_inline_asm(ty, "nop".into(), String::new(), true, false, None, false);
        self.builder.build_indirect_call(ty, nop, &[], "")?;
        self.locate(Some(trail));
        Ok(())
    }

    /// Puts the call that is made next in the scope of the latest scene, if that scene is for it.
    pub fn locate_in_scene(&mut self, trail: Option<&'static Trail>) {
        if let Some(trail) = trail.filter(|&trail| self.scenes.latest == Some(from_ref(trail)))
            && let Some(&scope) = self.scenes.of_calls.get(&from_ref(trail))
        {
            self.debug.locate_in(&self.builder, trail, scope);
        }
    }

    /// The memory for a variable's copy, or for its address.
    fn home(&mut self, variable: &'static Variable) -> Built<PointerValue<'c>> {
        if let Some(&home) = self.scenes.homes.get(&from_ref(variable)) {
            return Ok(home);
        }
        let home = self.allocate(if variable.offsets.is_some() { variable.ty.size } else { Type::Ptr.size() })?;
        self.scenes.homes.insert(from_ref(variable), home);
        Ok(home)
    }
}
