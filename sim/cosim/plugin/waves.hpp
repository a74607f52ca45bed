// A waveform in the making. Verilator writes FST to a scratch folder, which goes with this object; the finished file is
// copied or converted from there. Failures are thrown.
#pragma once

#include <memory>
#include <string>

#include "cosim/plugin.h"

class VerilatedFstC;

class Waves
{
  public:
    explicit Waves(rtl_session &session);
    ~Waves();
    void sample(uint64_t picoseconds);
    void write(rtl_waves_format format, FILE *stream);

  private:
    void erase_date() const;
    void copy_to(FILE *stream) const;

    std::string folder, path;
    std::unique_ptr<VerilatedFstC> file;
};
