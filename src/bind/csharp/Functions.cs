// The host's functions and streams, which the library calls. No code of the host's runs on one of its workers.

/// <summary>Reads the arguments of one call, and writes its result.</summary>
delegate Task Answer(Reader arguments, Writer result, CancellationToken token);

/// <summary>An argument that the library can call. It has a new `Answer` for each export call that it is given to.</summary>
readonly record struct Function(Func<Answer> Make, bool IsPlain);

/// <summary>A function that the library holds.</summary>
sealed class Peer
{
    delegate void CallCallback(nint user, nint reply, nint data, nint size);
    delegate void CancelCallback(nint user, nint reply);
    delegate void DestroyCallback(nint user);

    static readonly ConcurrentDictionary<nint, Peer> Held = new();
    static readonly ConcurrentDictionary<nint, CancellationTokenSource> Unanswered = new();
    static long lastId;

    // The fields keep the delegates, and so their function pointers, alive.
    static readonly CallCallback OnCall = Receive;
    static readonly CancelCallback OnCancel = Cancel;
    static readonly DestroyCallback OnDestroy = static user => Held.TryRemove(user, out _);
    static readonly nint[] Pointers =
    [
        Marshal.GetFunctionPointerForDelegate(OnCall), Marshal.GetFunctionPointerForDelegate(OnCancel),
        Marshal.GetFunctionPointerForDelegate(OnDestroy),
    ];

    readonly nint id = (nint)Interlocked.Increment(ref lastId);
    readonly ExecutionContext? context = ExecutionContext.Capture();
    readonly Answer answer;
    readonly bool isPlain;
    readonly Task givenTo;
    readonly Failures failures;

    public Peer(Function function, Task givenTo, Failures failures)
    {
        (answer, isPlain, this.givenTo, this.failures) = (function.Make(), function.IsPlain, givenTo, failures);
        Held[id] = this;
    }

    /// <summary>Writes its `bide_function`.</summary>
    public void Encode(Span<byte> place) => MemoryMarshal.AsBytes<nint>([.. Pointers, id]).CopyTo(place);

    public void Forget() => OnDestroy(id);

    static void Receive(nint user, nint reply, nint data, nint size)
    {
        try
        {
            var (peer, arguments) = (Held[user], new Reader(Native.Copy(data, size), null));
            if (peer.isPlain && Calls.IsInPlainCall)
            {
                _ = peer.Serve(reply, arguments, default);
                return;
            }
            var token = peer.isPlain ? default : (Unanswered[reply] = new()).Token;
            ContextCallback serve = state => _ = peer.Serve(reply, arguments, token);
            ThreadPool.UnsafeQueueUserWorkItem(_ =>
            {
                if (peer.context is null) serve(null);
                else ExecutionContext.Run(peer.context, serve, null);
            }, null);
        }
        catch (Exception failure)
        {
            Send(reply, Kind.Error, Writer.Of(Describe(failure)));
        }
    }

    // Whatever is registered with the token runs on the thread pool.
    static void Cancel(nint user, nint reply)
    {
        if (Unanswered.TryGetValue(reply, out var source)) _ = source.CancelAsync();
    }

    async Task Serve(nint reply, Reader arguments, CancellationToken token)
    {
        var (kind, result) = (Kind.Value, new Writer { Parameter = "result" });
        try
        {
            await answer(arguments, result, token).ConfigureAwait(false);
        }
        catch (OperationCanceledException) when (token.IsCancellationRequested)
        {
            (kind, result) = (Kind.Cancelled, new Writer());
        }
        catch (Exception failure)
        {
            string text = Describe(failure);
            failures.Add(text, failure);
            if (givenTo.IsCompleted) Failures.OfKept.Add(text, failure);
            (kind, result) = (Kind.Error, Writer.Of(text));
        }
        Send(reply, kind, result);
    }

    // The library may use the address of a reply again as soon as it is sent.
    static void Send(nint reply, Kind kind, Writer result)
    {
        Unanswered.TryRemove(reply, out _);
        using var pinned = result.Pin(null);
        Native.bide_reply_send(reply, kind, pinned.Address, pinned.Size);
    }

    /// <summary>The text as it comes back from the library, which is without lone surrogates.</summary>
    static string Describe(Exception failure)
    {
        string name = failure.GetType().Name;
        try
        {
            return Encoding.UTF8.GetString(Encoding.UTF8.GetBytes($"{name}: {failure.Message}"));
        }
        catch (Exception)
        {
            return name;
        }
    }
}

/// <summary>A host's stream, as the function that the library asks for each item and at last to close.</summary>
sealed class Source<T>(IAsyncEnumerable<T> items, Action<Writer, T> write)
{
    readonly CancellationTokenSource stop = new();
    IAsyncEnumerator<T>? cursor;

    public async Task Answer(Reader arguments, Writer result, CancellationToken token)
    {
        if (arguments.Bool())
        {
            if (cursor != null) await cursor.DisposeAsync().ConfigureAwait(false);
            result.Bool(false);
            return;
        }
        using var link = token.UnsafeRegister(static stop => _ = ((CancellationTokenSource)stop!).CancelAsync(), stop);
        cursor ??= items.GetAsyncEnumerator(stop.Token);
        bool hasItem = await cursor.MoveNextAsync().ConfigureAwait(false);
        result.Bool(hasItem);
        if (hasItem) write(result, cursor.Current);
    }
}

/// <summary>
/// Exceptions that have crossed into the library as text. A call that ends with one of these texts throws the exception.
/// </summary>
sealed class Failures
{
    const int Most = 64;

    /// <summary>Those of functions that have outlived their own call, and so may end any other.</summary>
    public static readonly Failures OfKept = new();
    static long clock;

    readonly List<(long Time, string Text, ExceptionDispatchInfo Failure)> entries = [];

    public static long Now => Volatile.Read(ref clock);

    public void Add(string text, Exception failure)
    {
        lock (entries)
        {
            // A call ends with an early failure if it ran many at once, and with a late one if it tried again and again.
            if (entries.Count == Most) entries.RemoveAt(Most / 2);
            entries.Add((Interlocked.Increment(ref clock), text, ExceptionDispatchInfo.Capture(failure)));
        }
    }

    public ExceptionDispatchInfo? Find(string text, long after)
    {
        lock (entries) return entries.FindLast(entry => entry.Time > after && entry.Text == text).Failure;
    }
}
