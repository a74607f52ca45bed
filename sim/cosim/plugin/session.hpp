// What stands behind the ABI's opaque types.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <verilated.h>

#include "cosim/plugin.h"
#include "cosim/plugin/waves.hpp"

struct rtl_builder {
    explicit rtl_builder(rtl_session &owner) : session(owner)
    {
    }
    virtual ~rtl_builder() = default;
    virtual void drive(const pktb_in &in, pktb_out &out) = 0;
    virtual void clock() = 0;
    virtual void trace(VerilatedFstC &file) = 0;

    rtl_session &session;
};

struct rtl_session {
    // The session to which Verilator's global hooks report.
    static inline rtl_session *current;

    void enter()
    {
        current = this;
        Verilated::threadContextp(&context);
    }

    // The first cause is the one to tell.
    void stop(const std::string &why)
    {
        if (!stopped)
            failure = why;
        stopped = true;
    }

    VerilatedContext context;
    std::vector<std::unique_ptr<rtl_builder>> builders;
    std::unique_ptr<Waves> waves;
    std::string failure;
    bool stopped = false; // during the present call
};

// Defined in builder.cpp, the one file that is compiled again for each design.
std::unique_ptr<rtl_builder> make_builder(rtl_session &session, const char *name);
