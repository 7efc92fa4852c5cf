// Calls into the library. A worker only copies an outcome: decoding, and all that awaits it, runs on the thread pool.

static class Calls
{
    /// <summary>Whether this thread is inside a plain call, where it runs the host's plain functions itself.</summary>
    [ThreadStatic] public static bool IsInPlainCall;

    /// <summary>Holds this thread until the call has ended.</summary>
    public static T Plain<T>(nint export, Writer arguments, Func<Reader, T> read)
    {
        var call = new Call(export, arguments);
        bool outer = IsInPlainCall;
        try
        {
            IsInPlainCall = true;
            call.Start();
            return read(call.Open(call.Task.GetAwaiter().GetResult(), default));
        }
        finally
        {
            IsInPlainCall = outer;
            call.Release();
        }
    }

    public static async Task<T> Async<T>(
        nint export, Writer arguments, Func<Reader, T> read, CancellationToken token, Call? origin = null)
    {
        token.ThrowIfCancellationRequested();
        var call = new Call(export, arguments, origin);
        call.Start();
        try
        {
            // Disposing waits for a cancellation that is under way, so none sees a released handle.
            using var link = token.UnsafeRegister(static call => ((Call)call!).Cancel(), call);
            return read(call.Open(await call.Task.ConfigureAwait(false), token));
        }
        finally
        {
            call.Release();
        }
    }

    public static async IAsyncEnumerable<T> Stream<T>(
        nint export, Writer arguments, Func<Reader, T> read, [EnumeratorCancellation] CancellationToken token)
    {
        Func<Reader, (Handle, Call)> open = r => (r.Handle(Native.bide_export_close(export)), r.Call!);
        Func<Reader, (bool, T)> item = r => r.Bool() ? (true, read(r)) : default;
        var (stream, origin) = await Async(export, arguments, open, token).ConfigureAwait(false);
        try
        {
            var (next, id) = (Native.bide_export_next(export), Writer.Of(stream.Id));
            while (await Async(next, id, item, token, origin).ConfigureAwait(false) is (true, var value))
            {
                yield return value;
            }
        }
        finally
        {
            await stream.CloseAsync(origin).ConfigureAwait(false);
        }
    }

    /// <summary>Starts to wait for the task that `result` names.</summary>
    public static Task<T> Join<T>(Reader result, Func<Reader, T> read, CancellationToken token)
    {
        var origin = result.Call!;
        return Async(Native.bide_export_next(origin.Export), Writer.Of(result.Number<ulong>()), read, token, origin);
    }
}

enum Kind { Value, Error, Cancelled, Thrown }

readonly record struct Outcome(Kind Kind, byte[] Data);

/// <summary>One call. The `origin` of one that serves a stream or a task is the call that gave it.</summary>
sealed class Call(nint export, Writer arguments, Call? origin = null)
    : TaskCompletionSource<Outcome>(TaskCreationOptions.RunContinuationsAsynchronously)
{
    delegate void CompleteCallback(nint user, Kind kind, nint data, nint size);

    // The field keeps the delegate, and so its function pointer, alive.
    static readonly CompleteCallback OnComplete = Complete;
    static readonly nint CompletePointer = Marshal.GetFunctionPointerForDelegate(OnComplete);

    readonly long began = Failures.Now;
    List<Peer>? peers;
    nint handle;

    public nint Export => export;

    /// <summary>What the functions and streams among the arguments have thrown.</summary>
    public Failures? Failures { get; private set; }

    /// <summary>If the call `lends`, its outcome can only be read until it is released.</summary>
    public void Start(bool lends = true)
    {
        using var pinned = arguments.Pin(this);
        arguments.GiveObjects(this);
        Closure closure = new(pinned.Address, pinned.Size, CompletePointer, GCHandle.ToIntPtr(GCHandle.Alloc(this)), 0);
        handle = lends ? Native.bide_task_create_lending(export, in closure) : Native.bide_task_create(export, in closure);
        // An object must not be finalised before the call has taken its place in the queue.
        GC.KeepAlive(arguments);
    }

    public Peer Add(Function function)
    {
        var peer = new Peer(function, Task, Failures ??= new());
        (peers ??= []).Add(peer);
        return peer;
    }

    public void Cancel() => Native.bide_task_cancel(handle);

    public void Release()
    {
        if (handle != 0) Native.bide_task_release(handle);
    }

    /// <summary>Gives the reader of a value, and throws any other outcome.</summary>
    public Reader Open(Outcome outcome, CancellationToken token)
    {
        var reader = new Reader(outcome.Data, this);
        if (outcome.Kind == Kind.Value) return reader;
        if (outcome.Kind == Kind.Cancelled) throw new OperationCanceledException(token);
        uint? type = outcome.Kind == Kind.Thrown ? reader.Number<uint>() : null;
        string text = type is null ? Encoding.UTF8.GetString(outcome.Data) : reader.Str();
        var first = origin ?? this;
        (first.Failures?.Find(text, 0) ?? Failures.OfKept.Find(text, first.began))?.Throw();
        if (type is { } number) throw Library.Thrown(number, text, reader);
        if (text == "the object is closed") arguments.CheckObjects();
        // The library may not have come to these, and would then never destroy them.
        if (text.StartsWith("malformed arguments: ", StringComparison.Ordinal)) peers?.ForEach(peer => peer.Forget());
        throw new global::BideException(text, new Origin());
    }

    static void Complete(nint user, Kind kind, nint data, nint size)
    {
        var root = GCHandle.FromIntPtr(user);
        var call = (Call)root.Target!;
        root.Free();
        try
        {
            call.SetResult(new Outcome(kind, Native.Copy(data, size)));
        }
        catch (Exception tooLarge) when (tooLarge is OutOfMemoryException or OverflowException)
        {
            call.SetException(tooLarge);
        }
    }
}

/// <summary>An object or a stream in the library, which is closed once: by its owner, or else when it is collected.</summary>
sealed class Handle(nint close, ulong id)
{
    volatile Task? closing;

    ~Handle() => StartClosing(null);

    public ulong Id => id;

    // Only the first to close a handle is told of a failure, but all wait.
    public void Close()
    {
        var call = Begin(null);
        closing!.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing).GetAwaiter().GetResult();
        call?.Open(call.Task.Result, default);
    }

    public async ValueTask CloseAsync(Call? origin = null)
    {
        var call = Begin(origin);
        await closing!.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        call?.Open(call.Task.Result, default);
    }

    /// <summary>Leaves the closing to a call that takes the object as its own.</summary>
    public void GiveTo(Call taker)
    {
        lock (this) closing ??= CloseIfRefused(taker);
        GC.SuppressFinalize(this);
    }

    // A call that fails may not have run. If it has, the library refuses this second closing, which does no harm.
    async Task CloseIfRefused(Call taker)
    {
        var outcome = await taker.Task.ConfigureAwait(false);
        if (outcome.Kind != Kind.Value) await StartClosing(null).Task.ConfigureAwait(false);
    }

    Call? Begin(Call? origin)
    {
        lock (this)
        {
            if (closing != null) return null;
            GC.SuppressFinalize(this);
            var call = StartClosing(origin);
            closing = call.Task;
            return call;
        }
    }

    Call StartClosing(Call? origin)
    {
        var call = new Call(close, Writer.Of(id), origin);
        call.Start(lends: false);
        call.Release();
        return call;
    }

    /// <summary>Throws if the handle is closed. The lock waits for a closing that the library may know of already.</summary>
    public void Check(object owner)
    {
        lock (this) ObjectDisposedException.ThrowIf(closing != null, owner);
    }
}

[StructLayout(LayoutKind.Sequential)]
readonly record struct Closure(nint Arguments, nint Size, nint Complete, nint User, nint Destroy);

static class Native
{
    public static nint Export(string symbol) =>
        NativeLibrary.GetExport(NativeLibrary.Load(Library.File, typeof(Native).Assembly, null), symbol);

    public static byte[] Copy(nint data, nint size)
    {
        if (size == 0) return [];
        var copy = GC.AllocateUninitializedArray<byte>(checked((int)size));
        Marshal.Copy(data, copy, 0, copy.Length);
        return copy;
    }

    [DllImport(Library.File)] public static extern nint bide_task_create(nint export, in Closure closure);
    [DllImport(Library.File)] public static extern nint bide_task_create_lending(nint export, in Closure closure);
    [DllImport(Library.File)] public static extern void bide_task_cancel(nint task);
    [DllImport(Library.File)] public static extern void bide_task_release(nint task);
    [DllImport(Library.File)] public static extern void bide_reply_send(nint reply, Kind kind, nint data, nint size);
    [DllImport(Library.File)] public static extern nint bide_export_next(nint generator);
    [DllImport(Library.File)] public static extern nint bide_export_close(nint generator);
}
