// The encoding of values.

sealed class Writer
{
    /// <summary>Set in a count, it says that an address follows in place of the bytes.</summary>
    public const ulong ByAddress = 1ul << 63;

    // Fewer bytes than this are quicker to copy twice than to pin.
    const int ShortestLoan = 4096;
    const int FunctionSize = 32;
    const long NanosecondsPerTick = TimeSpan.NanosecondsPerTick;

    static readonly UTF8Encoding Strict = new(false, throwOnInvalidBytes: true);
    byte[] buffer = new byte[32];
    int size;

    // The places of these in the buffer are filled in by `Pin`.
    List<(int At, byte[] Bytes)>? loans;
    List<(int At, Function Function)>? functions;

    List<(object Owner, Handle Handle, bool IsGiven)>? objects;

    /// <summary>The name of the parameter that is being written, for exceptions.</summary>
    public string? Parameter;

    public static Writer Of(ulong number)
    {
        var writer = new Writer();
        writer.Number(number);
        return writer;
    }

    /// <summary>Text with no count before it.</summary>
    public static Writer Of(string text)
    {
        var writer = new Writer();
        Encoding.UTF8.GetBytes(text, writer.Append(Encoding.UTF8.GetByteCount(text)));
        return writer;
    }

    public void Number<T>(T value) where T : unmanaged => MemoryMarshal.Write(Append(Unsafe.SizeOf<T>()), in value);

    public void Bool(bool value) => Number((byte)(value ? 1 : 0));

    public void Duration(TimeSpan value)
    {
        ArgumentOutOfRangeException.ThrowIfGreaterThan(value, new TimeSpan(long.MaxValue / NanosecondsPerTick), Parameter);
        ArgumentOutOfRangeException.ThrowIfLessThan(value, new TimeSpan(long.MinValue / NanosecondsPerTick), Parameter);
        Number(value.Ticks * NanosecondsPerTick);
    }

    public void Str(string value)
    {
        int count = Strict.GetByteCount(Present(value));
        Number((ulong)count);
        Strict.GetBytes(value, Append(count));
    }

    public void Bytes(byte[] value)
    {
        if (Present(value).Length < ShortestLoan)
        {
            Number((ulong)value.Length);
            value.CopyTo(Append(value.Length));
            return;
        }
        Number((ulong)value.Length + ByAddress);
        (loans ??= []).Add((size, value));
        Append(sizeof(ulong));
    }

    public void Count<T>(IReadOnlyCollection<T> items) => Number((ulong)Present(items).Count);

    public void Object(object owner, Handle handle, bool isGiven)
    {
        handle.Check(owner);
        (objects ??= []).Add((owner, handle, isGiven));
        Number(handle.Id);
    }

    public void Function(Delegate function, bool isPlain, Answer answer)
    {
        Present(function);
        Add(new(() => answer, isPlain));
    }

    public void Stream<T>(IAsyncEnumerable<T> items, Action<Writer, T> write)
    {
        Present(items);
        Add(new(() => new Source<T>(items, write).Answer, IsPlain: false));
    }

    /// <summary>Refuses a null, and a value that holds itself.</summary>
    public T Present<T>(T value) where T : class
    {
        RuntimeHelpers.EnsureSufficientExecutionStack();
        return value ?? throw new ArgumentNullException(Parameter);
    }

    public Exception UnknownVariant() => new ArgumentException("Not a variant of the library's enum.", Parameter);

    public void CheckObjects() => objects?.ForEach(static one => one.Handle.Check(one.Owner));

    public void GiveObjects(Call call)
    {
        if (objects is null) return;
        foreach (var (_, handle, isGiven) in objects)
        {
            if (isGiven) handle.GiveTo(call);
        }
    }

    /// <summary>Makes the encoding ready for the library to read. Its functions become those of `call`.</summary>
    public Pinned Pin(Call? call)
    {
        if (loans is null && functions is null) return new(buffer, size, null);
        // A generator's arguments serve all of its enumerations, which may start at once.
        var (bytes, pins) = (buffer[..size], new List<GCHandle>());
        foreach (var (at, loan) in loans ?? [])
        {
            pins.Add(GCHandle.Alloc(loan, GCHandleType.Pinned));
            MemoryMarshal.Write(bytes.AsSpan(at), pins[^1].AddrOfPinnedObject());
        }
        foreach (var (at, function) in functions ?? []) call!.Add(function).Encode(bytes.AsSpan(at));
        return new(bytes, size, pins);
    }

    void Add(Function function)
    {
        (functions ??= []).Add((size, function));
        Append(FunctionSize);
    }

    Span<byte> Append(int count)
    {
        int end = checked(size + count);
        if (end > buffer.Length) Array.Resize(ref buffer, Math.Max(end, (int)Math.Min(2L * size, Array.MaxLength)));
        size = end;
        return buffer.AsSpan(end - count, count);
    }
}

readonly struct Pinned(byte[] bytes, int size, List<GCHandle>? loans) : IDisposable
{
    readonly GCHandle pin = GCHandle.Alloc(bytes, GCHandleType.Pinned);

    public nint Address => pin.AddrOfPinnedObject();

    public nint Size => size;

    public void Dispose()
    {
        pin.Free();
        loans?.ForEach(static loan => loan.Free());
    }
}

/// <summary>Reads the outcome of `call`, or with none, the arguments of a host's function.</summary>
sealed class Reader(byte[] data, Call? call)
{
    int at;

    public Call? Call => call;

    public T Number<T>() where T : unmanaged => MemoryMarshal.Read<T>(Take(Unsafe.SizeOf<T>()));

    public bool Bool() => Number<byte>() != 0;

    public TimeSpan Duration() => new(Number<long>() / TimeSpan.NanosecondsPerTick);

    public string Str() => Encoding.UTF8.GetString(Take(Count()));

    public byte[] Bytes()
    {
        ulong count = Number<ulong>();
        if (count < Writer.ByAddress) return Take(checked((int)count)).ToArray();
        return Native.Copy(Number<nint>(), (nint)(count - Writer.ByAddress));
    }

    public Handle Handle(nint close) => new(close, Number<ulong>());

    public IReadOnlyList<T> List<T>(Func<Reader, T> read)
    {
        var items = new T[Count()];
        for (int i = 0; i < items.Length; i++) items[i] = read(this);
        return items;
    }

    public IReadOnlySet<T> Set<T>(Func<Reader, T> read) => new HashSet<T>(List(read));

    public IReadOnlyDictionary<K, V> Map<K, V>(Func<Reader, K> key, Func<Reader, V> value) where K : notnull
    {
        int count = Count();
        var map = new Dictionary<K, V>(count);
        for (int i = 0; i < count; i++) map[key(this)] = value(this);
        return map;
    }

    public static Exception UnknownTag() => new InvalidOperationException("The library is not this binding's.");

    int Count() => checked((int)Number<ulong>());

    ReadOnlySpan<byte> Take(int count)
    {
        at += count;
        return data.AsSpan(at - count, count);
    }
}
