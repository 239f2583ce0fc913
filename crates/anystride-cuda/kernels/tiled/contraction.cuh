// The arguments of a kernel whose blocks gather their tiles.
//
// Constants: BATCH_RANK, M_RANK, N_RANK and K_RANK.
#pragma once
#include "formula.cuh"
#include "tiled/schedule.cuh"

struct Contraction {
    Operands operands;
    Schedule schedule;
    Modes<BATCH_RANK> batch;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
    Modes<K_RANK> k;
};
