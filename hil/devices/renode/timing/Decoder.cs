// From Thumb's encodings to Instructions: ARMv7-M Architecture Reference Manual, chapters A5 and A6.
namespace Antmicro.Renode.Peripherals.Dse
{
    using R = RegisterSet;

    internal class Decoder
    {
        public static Instruction Decode(uint address, int first, int second)
        {
            var decoder = new Decoder { op = first, rest = second };
            var made = decoder.made;
            made.Address = address;
            made.Bytes = first >= 0xE800 ? 4u : 2u;
            if(made.IsWide) decoder.Wide();
            else decoder.Narrow();
            made.JumpsToRegister |= made.Results.Has(R.PC);
            made.ReservesStack = made.Results.Has(R.SP) && made.Operands.Has(R.SP);
            made.IsInArmv6M = made.IsWide ? IsCallOrSystem(first, second) : !IsCompareBranchOrIfThen(first);
            return made;
        }

        private static bool IsCallOrSystem(int first, int second)
        {
            if((first & 0xF800) != 0xF000) return false;
            return (second & 0xD000) == 0xD000 || (second & 0xD000) == 0x8000 && (first & 0x380) == 0x380;
        }

        private static bool IsCompareBranchOrIfThen(int op)
        {
            return (op & 0xF500) == 0xB100 || (op & 0xFF00) == 0xBF00 && (op & 15) != 0;
        }

        private void Narrow()
        {
            int low = op & 7, middle = op >> 3 & 7, third = op >> 6 & 7, high = op >> 8 & 7;
            var loads = Bit(op, 11);
            made.IsShift = op >= 0x40 && op < 0x1800;
            if(op < 0x1800 || op >> 10 == 0x07) Compute(Unit.Alu, R.Of(low, R.Flags), middle);
            else if(op < 0x2000) Compute(Unit.Alu, R.Of(low, R.Flags), middle, third);
            else if(op < 0x2800) Compute(Unit.Alu, R.Of(high, R.Flags));
            else if(op < 0x3000) Compute(Unit.Alu, R.Of(R.Flags), high);
            else if(op < 0x4000) Compute(Unit.Alu, R.Of(high, R.Flags), high);
            else if(op < 0x4400) TwoLowRegisters(op >> 6 & 15, low, middle);
            else if(op < 0x4800) HighRegisters(op >> 4 & 8 | low, op >> 3 & 15);
            else if(op < 0x5000) Access(true, 4, R.Of(high), R.PC);
            else if(op < 0x6000) Access(op >= 0x5600, IndexedSizes[op >> 9 & 7], R.Of(low), middle, third);
            else if(op < 0x9000) Access(loads, op < 0x7000 ? 4u : op < 0x8000 ? 1u : 2u, R.Of(low), middle);
            else if(op < 0xA000) Access(loads, 4, R.Of(high), R.SP);
            else if(op < 0xB000) Compute(Unit.Alu, R.Of(high), loads ? R.SP : R.PC);
            else if(op < 0xC000) Miscellaneous(low, middle);
            else if(op < 0xD000) List(loads, new R((ulong)op & 0xFF), high, !(loads && Bit(op, high)));
            else Branch(op < 0xE000 ? R.Of(R.Flags) : null);
        }

        private void TwoLowRegisters(int operation, int rdn, int rm)
        {
            const int TST = 8, RSB = 9, CMP = 10, CMN = 11, MUL = 13, MVN = 15;
            const int LSL = 2, ASR = 4, ROR = 7;
            made.IsShift = operation >= LSL && operation <= ASR || operation == ROR;
            made.NeedsLateAlu = !made.IsShift;
            if(operation == TST || operation == CMP || operation == CMN) Compute(Unit.Alu, R.Of(R.Flags), rdn, rm);
            else if(operation == RSB || operation == MVN) Compute(Unit.Alu, R.Of(rdn, R.Flags), rm);
            else Compute(operation == MUL ? Unit.Multiplier : Unit.Alu, R.Of(rdn, R.Flags), rdn, rm);
        }

        private void HighRegisters(int rdn, int rm)
        {
            switch(op >> 8 & 3)
            {
            case 0: Compute(Unit.Alu, R.Of(rdn), rdn, rm); break; // ADD
            case 1: Compute(Unit.Alu, R.Of(R.Flags), rdn, rm); break; // CMP
            case 2: Compute(Unit.Alu, R.Of(rdn), rm); break; // MOV
            default: // BX, BLX
                Compute(Unit.Branch, R.None, rm);
                made.JumpsToRegister = true;
                break;
            }
        }

        private void Miscellaneous(int low, int middle)
        {
            var listed = (ulong)op & 0xFF;
            if(op < 0xB100) Compute(Unit.Alu, R.Of(R.SP), R.SP);
            else if((op & 0xF500) == 0xB100) Branch(R.Of(low)); // CBZ, CBNZ
            else if(op >> 8 == 0xB2) Compute(Unit.Dsp, R.Of(low), middle); // SXTH and its kin
            else if(op >> 9 == 0x5A) List(false, new R(listed | (Bit(op, 8) ? 1ul << R.LR : 0)), R.SP, true);
            else if(op >> 9 == 0x5E) List(true, new R(listed | (Bit(op, 8) ? 1ul << R.PC : 0)), R.SP, true);
            else if(op >> 8 == 0xBF) made.Unit = (op & 15) != 0 ? Unit.IfThen : Unit.Hint;
            else if(op >> 8 == 0xBA) ComputeShifted(Unit.Dsp, R.Of(low), middle); // REV
        }

        private void Wide()
        {
            if((op & 0xFE40) == 0xE800) List(Bit(op, 4), new R((ulong)rest), Rn, Bit(op, 5));
            else if((op & 0xFE40) == 0xE840) PairOrTable();
            else if((op & 0xFE00) == 0xEA00) ShiftedRegister();
            else if((op & 0xEC00) == 0xEC00) FloatingPoint();
            else if(op < 0xF800 && Bit(rest, 15)) BranchOrControl();
            else if(op < 0xF800 && Bit(op, 9)) PlainImmediate();
            else if(op < 0xF800) Arithmetic();
            else if(op < 0xFA00) SingleAccess();
            else if(op < 0xFB00) Registers();
            else if(op < 0xFB80) Multiply();
            else LongMultiply();
        }

        private void PairOrTable()
        {
            if((op & 0x0120) != 0) List(Bit(op, 4), R.Of(Rt, Rd), Rn, Bit(op, 5)); // LDRD, STRD
            else if((op & 0xFFF0) == 0xE8D0 && (rest & 0xE0) == 0) // TBB, TBH
            {
                made.Unit = Unit.Branch;
                made.JumpsToRegister = true;
            }
            else Access(Bit(op, 4), 4, R.Of(Rt), Rn); // the exclusive ones
        }

        // A destination of PC means none, as in CMP; and so does a first operand, as in MOV.
        private void Arithmetic()
        {
            made.Results = Unless15(Rd) | (Bit(op, 4) ? R.Of(R.Flags) : R.None);
            made.Operands = Unless15(Rn);
            const int MOV = 2, ADD = 8, SUB = 13;
            var operation = op >> 5 & 15;
            made.NeedsLateAlu = operation != ADD && operation != SUB && (operation != MOV || Rn != R.PC);
        }

        private void ShiftedRegister()
        {
            const int ORR = 2, PKH = 6;
            var operation = op >> 5 & 15;
            Arithmetic();
            made.Operands |= R.Of(Rm);
            var isPlainShift = operation == ORR && Rn == R.PC;
            made.IsShift = isPlainShift && (rest & 0x70F0) != 0;
            made.ReadsEarly = operation == PKH && Bit(rest, 5);
            if(operation != PKH && (isPlainShift || (rest & 0x70F0) == 0)) return;
            made.Unit = operation == PKH ? Unit.Dsp : Unit.Shifter;
            made.HasLateResult = operation == PKH;
            made.Shifted = R.Of(Rm);
        }

        private void PlainImmediate()
        {
            const int MOVW = 0x04, MOVT = 0x0C, SBFX = 0x14, BFI = 0x16, UBFX = 0x1C;
            var operation = op >> 4 & 0x1F;
            var result = R.Of(Rd);
            if(operation == MOVW) Compute(Unit.Alu, result);
            else if(operation == MOVT) Compute(Unit.Alu, result, Rd);
            else if(operation < 0x10) Compute(Unit.Alu, result, Rn); // ADDW, SUBW
            else if(operation == SBFX || operation == UBFX) ComputeShifted(Unit.Dsp, result, Rn);
            else if(operation == BFI && Rn == R.PC) Compute(Unit.Dsp, result, Rd); // BFC
            else if(operation == BFI) ComputeShifted(Unit.Dsp, result, Rd, Rn);
            else // SSAT, USAT
            {
                Compute(Unit.Dsp, result, Rn);
                made.HasLateResult = true;
                var onHalves = Bit(op, 5) && (rest & 0x70C0) == 0;
                made.ReadsEarly = made.Saturates = !onHalves;
            }
        }

        private void BranchOrControl()
        {
            if((rest & 0x5000) != 0) Branch(null); // B, BL
            else if((op & 0x0380) != 0x0380) Branch(R.Of(R.Flags));
            else if(op == 0xF3AF) made.Unit = Unit.Hint;
        }

        private void SingleAccess()
        {
            var size = 1u << (op >> 5 & 3);
            var hasShortOffset = !Bit(op, 7) && Rn != R.PC;
            if(Bit(op, 4) && Rt == R.PC && size < 4) made.Unit = Unit.Hint; // PLD
            else if(hasShortOffset && (rest & 0x0FC0) == 0) Access(Bit(op, 4), size, R.Of(Rt), Rn, Rm);
            else
            {
                Access(Bit(op, 4), size, R.Of(Rt), Rn);
                if(hasShortOffset && Bit(rest, 8)) made.WrittenBack = made.Pointers;
            }
        }

        private void Registers()
        {
            var result = R.Of(Rd);
            if(!Bit(op, 7) && !Bit(rest, 7)) // a shift by a register
            {
                Arithmetic();
                made.Operands |= R.Of(Rm);
                made.IsShift = true;
                made.NeedsLateAlu = false;
            }
            else if(!Bit(op, 7) && Rn == R.PC) Compute(Unit.Dsp, result, Rm); // SXTB16 and its kin
            else if(!Bit(op, 7)) // SXTAB16 and its kin
            {
                ComputeShifted(Unit.Dsp, result, Rn, Rm);
                made.HasLateResult = true;
            }
            else if(Bit(rest, 7) && (op & 0x30) == 0x10) ComputeShifted(Unit.Dsp, result, Rm); // REV
            else // on lanes, saturating, SEL, CLZ
            {
                Compute(Unit.Dsp, result, Rn, Rm);
                made.HasLateResult = Bit(rest, 7) ? (op & 0x30) == 0 : !Bit(rest, 5);
            }
        }

        private void Multiply()
        {
            Compute(Unit.Multiplier, R.Of(Rd), Rn, Rm);
            made.Accumulators = Unless15(Rt);
        }

        private void LongMultiply()
        {
            if((op & 0xFFD0) == 0xFB90)
            {
                Compute(Unit.Divider, R.Of(Rd), Rn, Rm);
                return;
            }
            Compute(Unit.Multiplier, R.Of(Rt, Rd), Rn, Rm);
            if(Bit(op, 6)) made.Accumulators = made.Results;
        }

        private void FloatingPoint()
        {
            var isDouble = Bit(rest, 8);
            R d = Floats(Rt, Bit(op, 6), isDouble), n = Floats(Rn, Bit(rest, 7), isDouble);
            var m = Floats(Rm, Bit(rest, 5), isDouble);
            if((op & 0xFFE0) == 0xEC40) Move(R.Of(Rt, Rn), Floats(Rm, Bit(rest, 5), isDouble, 2));
            else if((op & 0xFF20) == 0xED00)
            {
                Access(Bit(op, 4), 4, d, Rn);
                made.Accesses = (uint)d.Members.Length;
            }
            else if((op & 0xFE00) == 0xEC00) List(Bit(op, 4), Floats(Rt, Bit(op, 6), isDouble, rest & 0xFF), Rn, Bit(op, 5));
            else if(Bit(rest, 4)) Move(Unless15(Rt), (op & 0xE0) == 0xE0 ? R.None : n);
            else FloatArithmetic(d, n, m);
        }

        private void FloatArithmetic(R d, R n, R m)
        {
            const int VMUL = 0x20, VADD = 0x30, VDIV = 0x80, Unary = 0xB0;
            var operation = op >> 8 == 0xFE ? Unary : op & 0xB0; // VSEL and VRINT cost as a move does
            made.Unit = Unit.Float;
            made.Results = d;
            made.Operands = operation == Unary ? m : n | m;
            if(operation == VDIV || (op & 0xFFBF) == 0xEEB1 && (rest & 0xC0) == 0xC0) made.Unit = Unit.FloatDivider;
            else if(operation == VMUL || operation == VADD) made.HasLateResult = true;
            else if(operation != Unary)
            {
                made.Unit = Unit.FloatMultiplyAdd;
                made.Accumulators = d;
            }
            else if(!Bit(rest, 6)) made.Operands = R.None; // VMOV of a constant
            else if((op & 0x0E) == 0x04) // VCMP
            {
                made.Operands |= d;
                made.Results = R.Of(R.Flags);
            }
            else made.HasLateResult = (op & 0x0E) != 0; // VCVT
        }

        private void Move(R core, R floats)
        {
            made.Unit = Unit.Float;
            made.Results = Bit(op, 4) ? core : floats;
            made.Operands = Bit(op, 4) ? floats : core;
        }

        private void Compute(Unit unit, R results, params int[] operands)
        {
            made.Unit = unit;
            made.Results = results;
            made.Operands = R.Of(operands);
        }

        private void ComputeShifted(Unit unit, R results, params int[] operands)
        {
            Compute(unit, results, operands);
            made.Shifted = R.Of(operands[operands.Length - 1]);
        }

        private void Access(bool loads, uint bytes, R data, int pointer, int index = R.PC)
        {
            made.Unit = loads ? Unit.Load : Unit.Store;
            made.AccessBytes = bytes;
            made.Results = loads ? data : R.None;
            made.Pointers = Unless15(pointer) | Unless15(index);
            made.HasIndex = index != R.PC;
        }

        private void List(bool loads, R data, int pointer, bool writesBack)
        {
            Access(loads, 4, data, pointer);
            made.Unit = loads ? Unit.LoadList : Unit.StoreList;
            made.Accesses = (uint)data.Members.Length;
            if(writesBack) made.WrittenBack = made.Pointers;
        }

        private void Branch(R condition)
        {
            made.Unit = Unit.Branch;
            made.IsConditionalBranch = condition != null;
            made.Operands = condition ?? R.None;
        }

        // A double register is two single ones.
        private static R Floats(int field, bool odd, bool isDouble, int count = 0)
        {
            var first = R.S0 + 2 * field + (odd && !isDouble ? 1 : 0);
            var members = (1ul << (count > 0 ? count : isDouble ? 2 : 1)) - 1;
            return new R(members << first & (1ul << R.Flags) - 1);
        }

        private static R Unless15(int register) { return register == R.PC ? R.None : R.Of(register); }

        private static bool Bit(int value, int position) { return (value >> position & 1) != 0; }

        // The fields of a wide instruction, by their usual roles.
        private int Rn { get { return op & 15; } }
        private int Rt { get { return rest >> 12; } }
        private int Rd { get { return rest >> 8 & 15; } }
        private int Rm { get { return rest & 15; } }

        private static readonly uint[] IndexedSizes = { 4, 2, 1, 1, 4, 2, 1, 2 };
        private readonly Instruction made = new Instruction();
        private int op, rest;
    }
}
