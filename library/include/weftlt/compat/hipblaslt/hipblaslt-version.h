/* The release of hipBLASLt whose API weftLt serves. Callers test it before they use swizzled
 * weights or scale modes. */
#ifndef WEFTLT_COMPAT_HIPBLASLT_VERSION_H
#define WEFTLT_COMPAT_HIPBLASLT_VERSION_H

#define HIPBLASLT_VERSION_MAJOR 1
#define HIPBLASLT_VERSION_MINOR 0
#define HIPBLASLT_VERSION_PATCH 0
#define HIPBLASLT_VERSION_TWEAK weftlt

#endif
