//! The language items: everything that the compiler needs from the library, each spelt once.
//!
//! The rest of the compiler names an item by its variant here, so renaming one in `std/` changes one line of this file.
//! `std/README.md` says what the hooks and attributes mean, and a test checks that the library has every item.

use crate::Program;
use crate::decls::{Def, Head, Owner};
use crate::items::{AdtId, FnId, TraitId};
use crate::ty::{Ty, TyKind};

/// Declares enums whose variants each stand for one name in the library.
macro_rules! language_items {
    ($($(#[$doc:meta])* enum $table:ident { $($item:ident = $name:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $table {
            $($item,)*
        }

        impl $table {
            pub const ALL: &[Self] = &[$(Self::$item,)*];

            /// How the library spells the item.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$item => $name,)*
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|item| item.name() == name)
            }
        }
    )*};
}

language_items! {
    /// A function of the core, `pub` or not, that the compiler calls or recognises.
    enum LangFn {
        Assert = "assert",
        AssertionFailed = "assertion_failed",
        BideAlloc = "bide_alloc",
        BideFree = "bide_free",
        BideTestIndex = "bide_test_index",
        BlockingBegin = "blocking_begin",
        BlockingEnd = "blocking_end",
        CVariable = "c_variable",
        CheckExit = "check_exit",
        CheckStop = "check_stop",
        CountDown = "count_down",
        CountIsOne = "count_is_one",
        CountUp = "count_up",
        DetachFrame = "detach_frame",
        ErrorRelease = "error_release",
        ErrorShow = "error_show",
        ExitCancelled = "exit_cancelled",
        ExitFatally = "exit_fatally",
        CallbackEnter = "callback_enter",
        CallbackLeave = "callback_leave",
        ExitHolds = "exit_holds",
        ExitIsAny = "exit_is_any",
        ExitIsError = "exit_is_error",
        ExitIsPanic = "exit_is_panic",
        ExitMerge = "exit_merge",
        ExitOfError = "exit_of_error",
        ExitOfValue = "exit_of_value",
        ExitTake = "exit_take",
        ExitTakeAny = "exit_take_any",
        ExitTakeError = "exit_take_error",
        ExitTakePanic = "exit_take_panic",
        FloatRemainder = "float_remainder",
        FormatText = "format_text",
        FormatValue = "format_value",
        FormatWith = "format_with",
        FrameBegin = "frame_begin",
        FrameLeave = "frame_leave",
        FrameEnd = "frame_end",
        FrameHandle = "frame_handle",
        FrameInit = "frame_init",
        FrameNew = "frame_new",
        FrameOutsideUpdate = "frame_outside_update",
        FrameReturn = "frame_return",
        HandOver = "hand_over",
        HandOverPlain = "hand_over_plain",
        HashWord = "hash_word",
        HoldBegin = "hold_begin",
        HoldEnd = "hold_end",
        HostCloseObject = "host_close_object",
        HostDrop = "host_drop",
        HostEndLoans = "host_end_loans",
        HostFunction0 = "host_function0",
        HostFunction1 = "host_function1",
        HostFunction2 = "host_function2",
        HostFunction3 = "host_function3",
        HostFunction4 = "host_function4",
        HostFunction5 = "host_function5",
        HostFunction6 = "host_function6",
        HostGenerator = "host_generator",
        HostJoin = "host_join",
        HostLaunch = "host_launch",
        HostMakeMap = "host_make_map",
        HostMakeSet = "host_make_set",
        HostNext = "host_next",
        HostOpenMap = "host_open_map",
        HostOpenSet = "host_open_set",
        HostReceiveReply = "host_receive_reply",
        HostSetGlobals = "host_set_globals",
        ListFromRaw = "list_from_raw",
        MachineBegin = "machine_begin",
        MachineCheckDelegate = "machine_check_delegate",
        MachineDelegated = "machine_delegated",
        MachineGrow = "machine_grow",
        MachineReceive = "machine_receive",
        MapLiteral = "map_literal",
        NoTimeLimit = "no_time_limit",
        PanicExit = "panic_exit",
        PanicStop = "panic_stop",
        Program = "program",
        RunMain = "run_main",
        SelectRun = "select_run",
        Sleep = "sleep",
        SleepUntil = "sleep_until",
        SoonerTimeLimit = "sooner_time_limit",
        StackIsLow = "stack_is_low",
        SuspendAbort = "suspend_abort",
        SuspendBegin = "suspend_begin",
        SuspendEnd = "suspend_end",
        TaskNew = "task_new",
        TaskStart = "task_start",
        TimeLimitAfter = "time_limit_after",
        TimeLimitAt = "time_limit_at",
        Timeout = "timeout",
        WaitForTimeLimit = "wait_for_time_limit",
    }

    /// A struct or enum of the core, `pub` or not.
    enum LangType {
        AnyFrame = "AnyFrame",
        CFunction = "CFunction",
        Cell = "Cell",
        Duration = "Duration",
        Error = "Error",
        Exit = "Exit",
        FormatSpec = "FormatSpec",
        Frame = "Frame",
        Gen = "Gen",
        Guard = "Guard",
        Hasher = "Hasher",
        HostBlocks = "HostBlocks",
        HostCall = "HostCall",
        HostPromises = "HostPromises",
        HostRecord = "HostRecord",
        HostWaits = "HostWaits",
        List = "List",
        Machine = "Machine",
        MachineHeader = "MachineHeader",
        Map = "Map",
        ReadGuard = "ReadGuard",
        SortedMap = "SortedMap",
        Weak = "Weak",
        Option = "Option",
        Panic = "Panic",
        Panicked = "Panicked",
        RawFrame = "RawFrame",
        Set = "Set",
        Signal = "Signal",
        Step = "Step",
        Str = "str",
        Task = "Task",
    }

    /// A trait of the core, `pub` or not.
    enum LangTrait {
        Ascii = "Ascii",
        Counted = "Counted",
        Decode = "Decode",
        Drop = "Drop",
        Encode = "Encode",
        Eq = "Eq",
        Float = "Float",
        Hash = "Hash",
        Integer = "Integer",
        Needle = "Needle",
        Number = "Number",
        Ord = "Ord",
        Show = "Show",
    }

    /// A method of a [`LangTrait`].
    enum TraitMethod {
        Cmp = "cmp",
        Drop = "drop",
        DropNow = "drop_now",
        Eq = "eq",
        Hash = "hash",
        Release = "release",
        Retain = "retain",
        Show = "show",
        ShowInto = "show_into",
    }

    /// A method that the compiler asks of a library type, such as the one behind `x[i]`. Only some types have each.
    enum Hook {
        Context = "context",
        CopySlice = "copy_slice",
        CursorMut = "cursor_mut",
        CursorNext = "cursor_next",
        CursorRef = "cursor_ref",
        IndexMut = "index_mut",
        IndexRef = "index_ref",
        IndexSet = "index_set",
        IntoItems = "into_items",
        IntoSlice = "into_slice",
        ItemAt = "item_at",
        Join = "join",
        Len = "len",
        Next = "next",
        Offset = "offset",
        PushReserved = "push_reserved",
        Remove = "remove",
        ResumeTarget = "resume_target",
        Slice = "slice",
        Take = "take",
        Trace = "trace",
        View = "view",
        Walk = "walk",
        WalkNext = "walk_next",
        WalkRef = "walk_ref",
        Watch = "watch",
        WithCapacity = "with_capacity",
    }

    /// A function of the type that a `@builder` names.
    enum BuilderFn {
        Build = "build",
        IntoMachine = "into_machine",
        OnReturn = "on_return",
        OnYield = "on_yield",
    }

    /// A function that is marked `@intrinsic`. It has no body: the compiler builds each call in place.
    enum Intrinsic {
        AddOverflowing = "add_overflowing",
        AddWrapping = "add_wrapping",
        Address = "address",
        AddressOf = "address_of",
        AddressOfMut = "address_of_mut",
        AllowThrow = "allow_throw",
        AtomicAdd = "atomic_add",
        AtomicAddRelaxed = "atomic_add_relaxed",
        AtomicCompareSwap = "atomic_compare_swap",
        AtomicLoad = "atomic_load",
        AtomicLoadRelaxed = "atomic_load_relaxed",
        AtomicStore = "atomic_store",
        AtomicStoreRelaxed = "atomic_store_relaxed",
        BitsAs = "bits_as",
        BitsLeading = "bits_leading",
        BitsSet = "bits_set",
        BitsTrailing = "bits_trailing",
        BytesWithin = "bytes_within",
        CVariable = "c_variable",
        CallMain = "call_main",
        Caller = "caller",
        Cast = "cast",
        CurrentFrame = "current_frame",
        Drop = "drop",
        DropElements = "drop_elements",
        ElementOf = "element_of",
        ExitFor = "exit_for",
        FloatAbs = "float_abs",
        FloatCeil = "float_ceil",
        FloatFloor = "float_floor",
        FloatSqrt = "float_sqrt",
        FloatTrunc = "float_trunc",
        Forget = "forget",
        GlobalsMemory = "globals_memory",
        HasAlignedItems = "has_aligned_items",
        HasCallbacks = "has_callbacks",
        HasLocals = "has_locals",
        HasThreads = "has_threads",
        IsCopied = "is_copied",
        IsMove = "is_move",
        IsNull = "is_null",
        IsOptimised = "is_optimised",
        IsSigned = "is_signed",
        IsTesting = "is_testing",
        Leave = "leave",
        MachineDelegates = "machine_delegates",
        MachineResult = "machine_result",
        MachineStep = "machine_step",
        MachineUnwind = "machine_unwind",
        MoveElements = "move_elements",
        MoveFrom = "move_from",
        MoveTo = "move_to",
        MulHigh = "mul_high",
        MulOverflowing = "mul_overflowing",
        MulWrapping = "mul_wrapping",
        NeedsDrop = "needs_drop",
        Null = "null",
        Offset = "offset",
        Panic = "panic",
        RaiseAs = "raise_as",
        RaiseFrom = "raise_from",
        RaiseFromDrop = "raise_from_drop",
        RaiseInjected = "raise_injected",
        SameType = "same_type",
        SetGlobals = "set_globals",
        SizeOf = "size_of",
        StackPointer = "stack_pointer",
        SubOverflowing = "sub_overflowing",
        SubWrapping = "sub_wrapping",
        SwitchOut = "switch_out",
        TypeId = "type_id",
        Unlikely = "unlikely",
        Unreachable = "unreachable",
        Zeroed = "zeroed",
    }

    /// A field of `RawFrame` that generated code reads or writes.
    enum FrameField {
        Context = "context",
        Limit = "limit",
        Resume = "resume",
        Value = "value",
    }

    /// A field of `Panic` that costs something to fill in.
    enum PanicField {
        Trace = "trace",
    }

    /// A field of `FormatSpec`, which the compiler fills in from a format such as `{x:>8}`.
    enum FormatField {
        Align = "align",
        Alternate = "alternate",
        Fill = "fill",
        Kind = "kind",
        Plus = "plus",
        Precision = "precision",
        Width = "width",
        Zero = "zero",
    }

    /// An attribute, such as `@inline`. `collect/attributes.rs` says which a user may write.
    enum Attribute {
        AlignsItems = "aligns_items",
        Apart = "apart",
        Asserts = "asserts",
        Builder = "builder",
        Chain = "chain",
        Cold = "cold",
        Data = "data",
        Deep = "deep",
        Disposes = "disposes",
        Getter = "getter",
        Glue = "glue",
        Inline = "inline",
        Intrinsic = "intrinsic",
        Callbacks = "callbacks",
        Locals = "locals",
        Manual = "manual",
        Memory = "memory",
        MustKeep = "must_keep",
        Name = "name",
        Operator = "operator",
        Outline = "outline",
        PlainClosure = "plain_closure",
        Pure = "pure",
        Range = "range",
        Recovers = "recovers",
        Reports = "reports",
        Safe = "safe",
        Shared = "shared",
        Skip = "skip",
        Slice = "slice",
        Stored = "stored",
        Threads = "threads",
        Track = "track",
        Unstarted = "unstarted",
        Untyped = "untyped",
    }
}

impl TraitMethod {
    /// The trait that declares the method.
    pub fn owner(self) -> LangTrait {
        match self {
            Self::Eq => LangTrait::Eq,
            Self::Cmp => LangTrait::Ord,
            Self::Hash => LangTrait::Hash,
            Self::Show | Self::ShowInto => LangTrait::Show,
            Self::Drop | Self::DropNow => LangTrait::Drop,
            Self::Retain | Self::Release => LangTrait::Counted,
        }
    }
}

impl Program {
    pub fn lang_fn(&self, item: LangFn) -> FnId {
        match self.core_def(item.name()) {
            Some(Def::Function(id)) => id,
            _ => panic!("the library has no function `{}`", item.name()),
        }
    }

    pub fn lang_adt(&self, item: LangType) -> AdtId {
        match self.core_def(item.name()) {
            Some(Def::Adt(id)) => id,
            _ => panic!("the library has no type `{}`", item.name()),
        }
    }

    /// Whether the program has the type. It may lack one whose file is loaded on demand.
    pub fn has_lang_type(&self, item: LangType) -> bool {
        self.core_def(item.name()).is_some()
    }

    /// The position of a field in a struct of the core. `field` is the name of a [`FrameField`] or its like.
    pub fn lang_field(&self, of: LangType, field: &str) -> u32 {
        let index = self.adt_info[self.lang_adt(of)].fields[0].get(field);
        *index.unwrap_or_else(|| panic!("the library has no field `{}.{field}`", of.name()))
    }

    /// The library's own hook for a type, and never a method that a user has added under the same name.
    pub fn library_method(&self, adt: AdtId, hook: Hook) -> Option<FnId> {
        self.index.inherent(Head::Adt(adt), hook.name()).iter().copied().find(|&func| self.functions[func].in_std)
    }

    pub fn trait_method(&self, method: TraitMethod) -> FnId {
        let found = self.lang_trait(method.owner()).and_then(|id| self.trait_member(id, method.name()));
        found.unwrap_or_else(|| panic!("the library has no method `{}.{}`", method.owner().name(), method.name()))
    }

    /// Whether `function` is the declaration of `method` in its trait.
    pub(crate) fn is_trait_method(&self, function: FnId, method: TraitMethod) -> bool {
        self.functions[function].name == method.name()
            && matches!(self.fn_info[function].owner, Owner::Trait(of) if self.lang_trait(method.owner()) == Some(of))
    }

    pub fn has_lang_trait(&self, item: LangTrait) -> bool {
        self.lang_trait(item).is_some()
    }

    pub(crate) fn lang_trait(&self, item: LangTrait) -> Option<TraitId> {
        match self.core_def(item.name()) {
            Some(Def::Trait(id)) => Some(id),
            _ => None,
        }
    }

    pub(crate) fn lang_ty(&self, item: LangType, args: Vec<Ty>) -> Ty {
        Ty::new(TyKind::Adt(self.lang_adt(item), args))
    }

    /// The type arguments of `ty`, if it is the type `item`.
    pub fn lang_args(&self, item: LangType, ty: Ty) -> Option<&'static [Ty]> {
        match ty.kind() {
            TyKind::Adt(id, args) if self.core_def(item.name()) == Some(Def::Adt(*id)) => Some(args),
            _ => None,
        }
    }
}
