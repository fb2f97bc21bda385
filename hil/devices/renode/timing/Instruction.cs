// What the pipelines need to know of an instruction.
namespace Antmicro.Renode.Peripherals.Dse
{
    using System.Linq;

    internal enum Unit
    {
        Alu,
        Shifter, // arithmetic whose last operand is shifted first
        Dsp,
        Multiplier,
        Divider,
        Load,
        Store,
        LoadList, // and LDRD
        StoreList,
        Branch,
        IfThen,
        Hint,
        Float,
        FloatMultiplyAdd,
        FloatDivider,
    }

    // r0 to r15, then s0 to s31, then the flags.
    internal class RegisterSet
    {
        public const int SP = 13, LR = 14, PC = 15, S0 = 16, Flags = 48, Count = 49;
        public static readonly RegisterSet None = new RegisterSet(0);

        public RegisterSet(ulong mask)
        {
            this.mask = mask;
            Members = Enumerable.Range(0, Count).Where(Has).ToArray();
        }

        public static RegisterSet Of(params int[] registers)
        {
            return new RegisterSet(registers.Aggregate(0ul, (mask, register) => mask | 1ul << register));
        }

        public static RegisterSet operator |(RegisterSet a, RegisterSet b)
        {
            return new RegisterSet(a.mask | b.mask);
        }

        public bool Has(int register) { return (mask >> register & 1) != 0; }

        public bool Meets(RegisterSet other) { return (mask & other.mask) != 0; }

        public readonly int[] Members;
        private readonly ulong mask;
    }

    internal class Instruction
    {
        public uint Address, Bytes;
        public Unit Unit;

        // What it reads, by the stage that needs it, and what it writes. A store's data comes so
        // late that nothing waits for it.
        public RegisterSet Pointers = RegisterSet.None, Shifted = RegisterSet.None;
        public RegisterSet Operands = RegisterSet.None, Accumulators = RegisterSet.None;
        public RegisterSet Results = RegisterSet.None, WrittenBack = RegisterSet.None;

        public uint AccessBytes = 4, Accesses = 1;
        public bool HasIndex;
        public bool HasLateResult; // saturation, packing, and arithmetic on lanes or on floats
        public bool NeedsLateAlu; // all but additions, subtractions, moves and shifts
        public bool IsShift, Saturates;
        public bool ReadsEarly; // SSAT, USAT and PKHTB
        public bool IsConditionalBranch;
        public bool JumpsToRegister; // or to what it loads
        public bool ReservesStack;
        public bool IsInArmv6M;

        public uint End { get { return Address + Bytes; } }
        public bool IsWide { get { return Bytes == 4; } }
        public bool IsFloat { get { return Unit >= Unit.Float; } }
        public bool IsList { get { return Unit == Unit.LoadList || Unit == Unit.StoreList; } }
        public bool IsSingleAccess { get { return Unit == Unit.Load || Unit == Unit.Store; } }
        public bool Loads { get { return Unit == Unit.Load || Unit == Unit.LoadList; } }

        // The same, when its condition fails.
        public Instruction Skipped
        {
            get { return skipped ?? (skipped = new Instruction { Address = Address, Bytes = Bytes, IsInArmv6M = IsInArmv6M }); }
        }

        // The transfers that an unaligned access adds: a word at an odd address goes as a byte,
        // a halfword and a byte.
        public int ExtraTransfers(uint address)
        {
            if((address & AccessBytes - 1) == 0) return 0;
            return AccessBytes == 4 && (address & 1) != 0 ? 2 : 1;
        }

        private Instruction skipped;
    }
}
