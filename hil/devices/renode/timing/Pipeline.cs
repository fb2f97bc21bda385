// What the models of the cores share. docs/measuring.md gives their rules and the evidence.
namespace Antmicro.Renode.Peripherals.Dse
{
    using System.Collections.Generic;

    // dse_base/target.py describes these figures.
    internal class Chip
    {
        public string Pipeline;
        public uint FlashLineBytes, CodeCacheBytes, DataCacheBytes, CoupledBytes;
        public uint CodeMissCycles, ConstantMissCycles, ArenaMissCycles;
        public bool Prefetch;
        public uint FlashStart, FlashBytes;

        public bool IsInFlash(uint address) { return address - FlashStart < FlashBytes; }

        public readonly List<Outside> Outside = new List<Outside>();

        public Outside OutsideAt(uint address)
        {
            for(var index = 0; address >= OutsideStart && index < Outside.Count; index++)
            {
                if(Outside[index].Holds(address)) return Outside[index];
            }
            return null;
        }

        public bool IsCoupled(uint address) { return address - DtcmStart < CoupledBytes; }

        private const uint DtcmStart = 0x20000000, OutsideStart = 0x60000000;
    }

    // Takes the executed instructions in order. It starts with empty caches.
    internal abstract class Pipeline
    {
        public static Pipeline Of(Chip chip)
        {
            switch(chip.Pipeline)
            {
            case "m0": return new CortexM0(chip);
            case "m3": return new CortexM3(chip);
            case "m33": return new CortexM33(chip);
            case "m7": return new CortexM7(chip);
            default: return new CortexM4(chip);
            }
        }

        public double Now; // in cycles

        // The first instructions at which the chip would fault and Renode does not, or 0.
        public uint UndefinedAt, UnalignedAt;

        // `address` is the first that it reads or writes, or 0.
        public void Execute(Instruction instruction, uint address, bool jumps)
        {
            Advance(instruction, address, jumps);
            var outside = chip.OutsideAt(address);
            if(outside != null && !CachesOutside) Now += outside.Transfer(address, instruction.AccessBytes * instruction.Accesses);
            previous = instruction;
            previousAddress = address;
            afterJump = jumps;
        }

        protected Pipeline(Chip chip)
        {
            this.chip = chip;
            foreach(var outside in chip.Outside) outside.Forget();
        }

        protected virtual bool CachesOutside { get { return false; } }

        protected abstract void Advance(Instruction instruction, uint address, bool jumps);

        protected void WaitUntil(double time) { if(time > Now) Now = time; }

        // A division takes 2 to 12 cycles, by its operands.
        protected const int DivisionCycles = 7, FloatDivisionCycles = 14;
        protected readonly Chip chip;
        protected Instruction previous = new Instruction();
        protected uint previousAddress;
        protected bool afterJump = true;
    }

    // The time at which each register's value reaches one stage of a pipeline.
    internal class Scoreboard
    {
        public double Latest(RegisterSet registers, double atLeast)
        {
            foreach(var register in registers.Members)
            {
                if(times[register] > atLeast) atLeast = times[register];
            }
            return atLeast;
        }

        public void Set(RegisterSet registers, double time)
        {
            foreach(var register in registers.Members) times[register] = time;
        }

        private readonly double[] times = new double[RegisterSet.Count];
    }
}
