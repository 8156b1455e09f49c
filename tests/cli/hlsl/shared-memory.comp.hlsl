#include "resources.hlsli"

groupshared uint tile[64];
struct Job { RWTexture2D<float4> target; Texture2D source; uint2 at; };
void finish(Job job, uint weight) { job.target[job.at] = job.source[job.at] * weight; }
[numthreads(8, 8, 1)]
void main(uint3 id : SV_DispatchThreadID, uint index : SV_GroupIndex) {
  Job job;
  job.target = canvas;
  job.source = albedo;
  job.at = id.xy;
  tile[index] = index;
  GroupMemoryBarrierWithGroupSync();
  finish(job, tile[63 - index]);
}
